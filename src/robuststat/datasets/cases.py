"""Generators of the sixteen rows of Table 1.1."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from robuststat._core.arguments import check_choice, check_number
from robuststat._core.arrays import as_floats
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import as_generator, check_count, check_finite

MAX_VALUES = 500_000_000  # in the features: 4 GB
MAX_GROWING_FEATURES = 7000  # not far beyond, the variance overflows

# From sections 1.2 to 1.5, except FEATURE_NOISE, which they leave open.
FEATURE_NOISE = 0.1
COPIES = 10
GROWTH = 1.1
EARLIER_SOLUTIONS = 249
NOISE_POWER = 20
HEAVY_BASE = 32.0
OUTLIER_FACTOR = 500
OUTLIER_LABEL = 100_000


class _Size(NamedTuple):
    n_samples: int = 1000
    n_features: int = 100
    noise_ratio: float = 0.3


_SIZES = {
    "default": _Size(),
    "few_points": _Size(110),
    "noisy_labels": _Size(noise_ratio=3.0),
    "uncorrelated": _Size(110),
    "correlated": _Size(110),
    "feature_outlier": _Size(),
    "irrelevant": _Size(200, 200),
    "decreasing": _Size(100),
    "unnormalized": _Size(105),
    "normalized": _Size(105),
    "prior_solutions": _Size(105),
    "singular": _Size(100, 400),
    "varying_noise": _Size(noise_ratio=1.5),
    "label_outlier": _Size(),
    "heavy_tailed": _Size(),
    "nonlinear": _Size(),
}
CASES = tuple(_SIZES)


@dataclass(frozen=True, eq=False)
class Problem:
    """A training set and a test set.

    Attributes
    ----------
    name : str
    X, y, X_test, y_test : ndarray
        Rows are observations. Only training rows are ever corrupted.
    coef : ndarray of shape (p,) or None
        The true slopes, in the units of `X`. None where the labels are not linear in `X`.
    intercept : float or None
    noise_std : ndarray of shape (n,)
        The standard deviation of each training label's noise.
    solutions : ndarray of shape (249, p) or None
        For "prior_solutions", other draws from the distribution of `coef`.
    """

    name: str
    X: Floats = field(repr=False)
    y: Floats = field(repr=False)
    X_test: Floats = field(repr=False)
    y_test: Floats = field(repr=False)
    coef: Floats | None = field(repr=False)
    intercept: float | None = field(repr=False)
    noise_std: Floats = field(repr=False)
    solutions: Floats | None = field(repr=False)

    def score(self, predictions: Any) -> float:
        """Return the R² of predictions of `y_test`. It may be negative."""
        values = as_floats("predictions", predictions)
        if values.shape != self.y_test.shape:
            raise ValueError(f"predictions has shape {values.shape}, but y_test has {self.y_test.shape}.")
        check_finite("predictions", values)
        return float(1 - np.mean((values - self.y_test) ** 2) / self.y_test.var())


def make_case(
    name: str = "default",
    *,
    n_samples: int | None = None,
    n_features: int | None = None,
    noise_ratio: float | None = None,
    n_test: int = 40_000,
    random_state: int | np.random.Generator | None = 0,
) -> Problem:
    """Generate a problem of chapter 1 of Greenberg (2016).

    By default features, slopes and the constant are unit normal, and each feature is then standardised by
    its training mean and standard deviation. Each other case changes one or two things.

    Parameters
    ----------
    name : str
        One of `CASES`.
    n_samples, n_features : int, optional
    noise_ratio : float, optional
        The standard deviation of the noise over that of the noiseless labels, on all rows together.
        These three default to the case's values in Table 1.1.
    n_test : int, default 40,000
    random_state : int, Generator or None, default 0

    Examples
    --------
    >>> problem = make_case("label_outlier", n_test=1000)
    >>> print(problem.X.shape, problem.y[0], round(problem.score(problem.X_test @ problem.coef), 1))
    (1000, 100) 100000.0 0.9
    """
    check_choice("name", name, CASES)
    size = _SIZES[name]
    n = check_count("n_samples", size.n_samples if n_samples is None else n_samples, 2)
    p = check_count("n_features", size.n_features if n_features is None else n_features)
    ratio = check_number("noise_ratio", size.noise_ratio if noise_ratio is None else noise_ratio, 0)
    rows = n + check_count("n_test", n_test, 2)
    _check_size(name, rows, p)
    rng = as_generator(random_state)

    coef, constant, solutions = _model(name, p, rng)
    X = _features(name, rows, p, rng)
    signal = (np.abs(X) if name == "nonlinear" else X) @ coef + constant
    spread = np.mean(X**2, axis=1) ** (NOISE_POWER / 2) if name == "varying_noise" else np.ones(rows)
    noise = spread * rng.standard_normal(rows)
    scale = ratio * signal.std() / noise.std()
    y = signal + scale * noise
    if name in ("uncorrelated", "correlated"):
        X += rng.normal(0, FEATURE_NOISE, X.shape)

    centre, unit = np.zeros(p), np.ones(p)
    if name != "unnormalized":
        centre, unit = X[:n].mean(axis=0), X[:n].std(axis=0)
        X -= centre
        X /= unit
    if name == "feature_outlier":
        X[0] *= OUTLIER_FACTOR
        y[0] = 1
    elif name == "label_outlier":
        y[0] = OUTLIER_LABEL

    linear = name != "nonlinear"
    return Problem(
        name, X[:n], y[:n], X[n:], y[n:],
        coef=coef * unit if linear else None,
        intercept=float(constant + centre @ coef) if linear else None,
        noise_std=scale * spread[:n],
        solutions=None if solutions is None else solutions * unit,
    )  # fmt: skip


def _check_size(name: str, rows: int, p: int) -> None:
    values = p * (max(rows, p) if name == "prior_solutions" else rows)
    if values > MAX_VALUES:
        raise ValueError(
            f"n_samples, n_test and n_features ask for {values:,} values; the limit is {MAX_VALUES:,}."
        )
    if name in ("unnormalized", "normalized") and p > MAX_GROWING_FEATURES:
        raise ValueError(f"n_features must be at most {MAX_GROWING_FEATURES:,} for {name!r}, got {p:,}.")


def _model(name: str, p: int, rng: np.random.Generator) -> tuple[Floats, float, Floats | None]:
    """Return the slopes, the constant and any earlier solutions. Prescribed slopes have no constant."""
    order = np.arange(p)
    match name:
        case "irrelevant":
            return (order == 0).astype(float), 0, None
        case "decreasing":
            return 1 / (order + 2), 0, None
        case "unnormalized" | "normalized":
            return np.power(GROWTH, -order, dtype=np.float64), 0, None
        case "prior_solutions":
            root = rng.standard_normal((p, p)) / np.sqrt(p)
            draws = rng.standard_normal(p) + rng.standard_normal((1 + EARLIER_SOLUTIONS, p)) @ root
            return draws[0], rng.standard_normal(), draws[1:]
    return rng.standard_normal(p), rng.standard_normal(), None


def _features(name: str, rows: int, p: int, rng: np.random.Generator) -> Floats:
    if name == "correlated":
        return rng.standard_normal((rows, -(-p // COPIES))).take(np.arange(p) // COPIES, axis=1)
    X = rng.standard_normal((rows, p))
    if name in ("unnormalized", "normalized"):
        X *= GROWTH ** (np.arange(p) / 2)
    elif name == "heavy_tailed":
        np.power(HEAVY_BASE, X, out=X)
    return X
