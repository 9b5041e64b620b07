"""Calibration of MAD Removal: how many MADs from the median leave a given share of clean values outside.

A cutoff ``c`` for samples of ``m`` solves ``P(X > median + c MAD) = rate``. Such a value affects the
median and the MAD exactly as an infinite one would, so the probability is the mean of
``sf(median + c MAD)`` over samples with one value at infinity, and no rare value need ever be drawn.
That mean is taken by seeded importance sampling for small ``m`` and by quadrature for large ``m``.

SciPy is imported inside functions, so that the default rule never pays for it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Curve = Callable[[Any], Array]

TABLE_SIZE = 65_536
"""Largest count with a tabulated cutoff."""

MIN_COUNT = 4
"""Fewest values that MAD Removal judges."""

# Per-side rate -> limit, then (a, b, c, d) for even and for odd counts (Greenberg 2016, section 4.11).
_NORMAL_CURVES = {
    0.00005: (5.7682, (0.670852, 0.160374, 1.87124, 1.52869), (1.06162, 0.275104, 2.17383, 1.5079)),
    0.0005: (4.87854, (0.858321, 0.242921, 1.45477, 1.36824), (1.59485, 0.468591, 1.85156, 1.35865)),
    0.005: (3.81893, (1.50225, 0.538382, 1.27693, 1.24351), (1.16243, 0.338736, 0.894065, 1.21593)),
}

# Counts at which a cutoff is computed. Odd and even counts follow different curves while they are small.
_SIMULATED_EVEN = (4, 6, 8, 10, 12, 16, 22, 32, 46)
_INTEGRATED = tuple(2**power for power in range(6, TABLE_SIZE.bit_length()))
_ANCHORS = (_SIMULATED_EVEN + _INTEGRATED, tuple(m + 1 for m in _SIMULATED_EVEN) + _INTEGRATED)
# log(cutoff / limit) falls as 1/m in an unbounded tail and as 1/sqrt(m) in a bounded one.
_DECAY = 0.75

_DRAWS = 12_000  # samples an anchor: the rate is then within a few percent
_PLAIN_SHARE = 0.25  # samples left as drawn, which caps the importance weights at 4
_SMALLEST_MASS = 1e-14  # a tighter cluster of uniform values is lost to rounding
_SMALLEST_RATE = _SMALLEST_MASS**2  # the chance of such a cluster among four values
_QUANTILES = 512  # tabulated on each side of the median
_SCORES = 41  # quadrature nodes along each of the two dimensions
_BISECTIONS = 26  # of a bracket of e**60, leaving a relative error of 1e-6
_MARGIN = 1 + 4e-6  # covers the solvers' errors, which must not cut into values piled up at a cutoff
_LEAST_CUTOFF = 1e-9  # stands for "at the median", where one side is asked for half the values or more
_LOG_LARGEST = 700.0  # just under the logarithm of the largest float64


def check_distribution(distribution: Any) -> None:
    """Raise unless `distribution` names, or is, a fully specified continuous SciPy distribution.

    Examples
    --------
    >>> check_distribution("laplace")
    """
    if not (isinstance(distribution, str) and distribution == "norm"):
        _quantile_functions(distribution)


@lru_cache(maxsize=64)
def cutoff_table(distribution: Any, p: float, side: str, m: int) -> Array:
    """Tabulate the cutoffs for every count up to `m`.

    Parameters
    ----------
    distribution : str or SciPy distribution
        The law of clean values, up to location and scale.
    p : float
        Mean share of clean values outside the cutoffs. A side's share is taken as 1e-28 at least. No
        cutoff passes the median, so one side removes half the values at most.
    side : {"both", "lower", "upper"}
        The sides that share `p`.
    m : int
        Largest count needed. An entry does not depend on it.

    Returns
    -------
    ndarray of shape (2, min(m, TABLE_SIZE) + 1)
        Lower and upper cutoffs, in MADs from the median; read-only. They are infinite on an open side
        and for counts under 4.

    Examples
    --------
    >>> cutoff_table("norm", 0.001, "both", 100)[:, 100].round(2)
    array([5.24, 5.24])
    """
    size = min(m, TABLE_SIZE)
    table = np.full((2, size + 1), np.inf)
    for row, tail in zip(table, _tails(distribution, p, side), strict=True):
        if tail is not None:
            for first in range(MIN_COUNT, min(MIN_COUNT + 1, size) + 1):
                row[first::2] = tail.cutoffs(np.arange(first, size + 1, 2))
    table.flags.writeable = False
    return table


def limits(distribution: Any, p: float, side: str) -> tuple[float, float]:
    """Return the lower and upper cutoffs of an infinite sample.

    Examples
    --------
    >>> limits("norm", 0.0005, "upper")
    (inf, 4.87854)
    """
    lower, upper = (math.inf if tail is None else tail.limit for tail in _tails(distribution, p, side))
    return lower, upper


def _quantile_functions(distribution: Any) -> tuple[Curve, Curve]:
    """Return the inverses of the distribution function and of the survival function."""
    if not isinstance(distribution, type) and _is_continuous_variable(distribution):
        ppf, isf = distribution.icdf, distribution.iccdf
    else:
        law = _freeze(distribution)
        ppf, isf = law.ppf, law.isf
    with np.errstate(all="ignore"):
        spread = isf(0.25) - ppf(0.25)
    if np.ndim(spread) or not 0 < spread < math.inf:
        raise ValueError(
            f"distribution needs one valid value for each parameter; its interquartile range is {spread}."
        )
    return ppf, isf


def _is_continuous_variable(law: Any) -> bool:
    """Recognise SciPy's newer objects, such as ``Normal()``, which have no public base class."""
    return hasattr(law, "iccdf") and not (hasattr(law, "pmf") and np.any(law.pmf(law.median()) > 0))


def _freeze(distribution: Any) -> Any:
    """Return the frozen SciPy distribution that the argument stands for."""
    from scipy import stats

    law: Any = getattr(stats, distribution, None) if isinstance(distribution, str) else distribution
    family: Any = getattr(law, "dist", law)
    if not isinstance(family, stats.rv_continuous):
        error = ValueError if isinstance(distribution, str) else TypeError
        raise error(
            "distribution must be a continuous distribution of scipy.stats, such as 'norm', 'laplace' "
            f"or scipy.stats.t(5); got {distribution!r}."
        )
    if law is not family:
        return law
    if family.numargs:
        raise ValueError(
            f"distribution {family.name!r} needs shape parameters; "
            f"pass scipy.stats.{family.name}({family.shapes}) with their values."
        )
    return family()


@dataclass(frozen=True)
class _FittedTail:
    """One side of the normal distribution, at a rate with a published curve."""

    limit: float
    even: tuple[float, float, float, float]
    odd: tuple[float, float, float, float]

    def cutoffs(self, counts: NDArray[np.intp]) -> Array:
        """Return the cutoffs for ascending counts of one parity."""
        a, b, c, d = self.odd if counts[0] % 2 else self.even
        return self.limit * (1 + 1 / (b * counts**d / np.log(counts) ** c - a))


class _ComputedTail:
    """The upper side of any distribution, given as its quantiles about the median at `logits`."""

    def __init__(self, logits: Array, quantiles: Array, rate: float) -> None:
        self.logits, self.quantiles, self.rate = logits, quantiles, rate
        self.log_spread = math.log(np.ptp(self.ppf(np.array([0.25, 0.75]))))
        mad = self._bisect(lambda reach: self.sf(-reach) - self.sf(reach) - 0.5)
        edge = np.interp(math.log1p(-rate) - math.log(rate), logits, quantiles)
        self.limit = _MARGIN * max(float(edge / mad), _LEAST_CUTOFF)
        self._anchors: dict[int, float] = {}

    def ppf(self, u: Array) -> Array:
        """Return the quantiles at probabilities `u`."""
        with np.errstate(divide="ignore"):
            return np.interp(np.log(u / np.maximum(1 - u, 0)), self.logits, self.quantiles)

    def sf(self, x: Array) -> Array:
        """Return the probability above `x`."""
        return 1 / (1 + np.exp(np.interp(x, self.quantiles, self.logits, right=_LOG_LARGEST)))

    def cutoffs(self, counts: NDArray[np.intp]) -> Array:
        """Return the cutoffs for ascending counts of one parity."""
        ladder = np.array(_ANCHORS[counts[0] % 2])
        anchors = ladder[: np.searchsorted(ladder, counts[-1]) + 1]
        for m in anchors.tolist():
            if m not in self._anchors:
                self._anchors[m] = _MARGIN * (self._integrate(m) if m in _INTEGRATED else self._simulate(m))
        excess = np.array([math.log(self._anchors[m] / self.limit) * m**_DECAY for m in anchors.tolist()])
        return self.limit * np.exp(np.interp(np.log(counts), np.log(anchors), excess) / counts**_DECAY)

    def _bisect(self, excess: Curve) -> Array:
        """Return the distances at which the increasing function `excess` crosses zero."""
        log_reach, step = np.array(self.log_spread), 15.0
        for _ in range(_BISECTIONS):
            log_reach = log_reach - np.copysign(step, excess(np.exp(log_reach)))
            step /= 2
        return np.exp(log_reach)

    def _solve(self, median: Array, reach: Curve, weights: Array, least: float) -> float:
        """Return the cutoff, `least` or more, at which the rate lies above ``median + reach(cutoff)``."""
        from scipy.optimize import brentq

        def excess(log_cutoff: float) -> float:
            with np.errstate(over="ignore"):
                share = np.sum(weights * self.sf(median + reach(math.exp(log_cutoff))))
            return math.log(max(share, math.ulp(0))) - math.log(self.rate)

        low, high = math.log(least), 2.0
        if excess(low) <= 0:
            return least
        while excess(high) > 0:
            if high == _LOG_LARGEST:
                return math.exp(high)
            low, high = high, min(2 * high, _LOG_LARGEST)
        return math.exp(brentq(excess, low, high, xtol=1e-6))

    def _simulate(self, m: int) -> float:
        """Return the cutoff for a small count, from seeded samples."""
        rng = np.random.default_rng(m)
        uniforms, weights = _clustered_uniforms(rng, m, self.rate)
        x = self.ppf(uniforms)
        middle = [(m - 1) // 2, m // 2]
        median = x[:, middle].mean(axis=1)
        near, far = np.sort(np.abs(x - median[:, None]), axis=1)[:, middle].T

        def reach(cutoff: float) -> Array:
            # Under 2 MADs, a value can be outside and yet be one of the two deviations that make the MAD.
            mad = (near + far) / 2
            return cutoff * (mad if cutoff >= 2 else np.minimum(mad, near / (2 - cutoff)))

        cutoff = self._solve(median, reach, weights, least=1.0)
        return cutoff if cutoff > 1 else self._count(rng, m)

    def _count(self, rng: np.random.Generator, m: int) -> float:
        """Return a cutoff of one MAD or less, where values are common enough to count."""
        x = self.ppf(rng.random((_DRAWS, m)))
        x -= np.median(x, axis=1, keepdims=True)
        mad = np.median(np.abs(x), axis=1, keepdims=True)
        scores = np.divide(x, mad, out=np.zeros_like(x), where=mad > 0)
        return max(float(np.quantile(scores, 1 - self.rate)), _LEAST_CUTOFF)

    def _integrate(self, m: int) -> float:
        """Return the cutoff for a large count, by quadrature over normal scores of the median and MAD."""
        from scipy.special import betaincinv, ndtr, ndtri

        depth = 2 - min(ndtri(self.rate), -3)
        scores = np.linspace(-depth, min(depth, 7), _SCORES)
        density = np.exp(-(scores**2) / 2)
        density /= density.sum()
        u = betaincinv((m + 1) / 2, (m - 1) / 2, ndtr(scores))[:, None]
        median = self.ppf(u)

        def excess(reach: Array) -> Array:
            below = (self.sf(median - reach) - (1 - u)) / u
            above = 1 - self.sf(median + reach) / (1 - u)
            return _majority_score((m - 1) / 2, below, above) - scores

        mad = self._bisect(excess)
        return self._solve(median, lambda cutoff: cutoff * mad, np.outer(density, density), _LEAST_CUTOFF)


def _majority_score(n: float, a: Array, b: Array) -> Array:
    """Return the normal score of ``P(Binomial(n, a) + Binomial(n - 1, b) >= n)``.

    That is the chance that the MAD is within a distance which covers the share `a` of the law below the
    median and `b` of the law above it. The score is the signed root of the deviance at the saddle point.
    """
    a, b = (np.clip(share, 1e-14, 1 - 1e-14) for share in (a, b))
    half = n - 0.5
    linear = (a - b) / (4 * half)
    both, neither = a * b, (1 - a) * (1 - b)
    root = np.sqrt(linear**2 + both * neither) + np.abs(linear)
    tilt = np.where(linear > 0, neither / root, root / both)
    deviance = half * np.log(tilt) - n * np.log(1 - a + tilt * a) - (n - 1) * np.log(1 - b + tilt * b)
    return np.copysign(np.sqrt(2 * np.maximum(deviance, 0)), 1 - tilt)


def _clustered_uniforms(rng: np.random.Generator, m: int, rate: float) -> tuple[Array, Array]:
    """Draw rows of ``m - 1`` sorted uniform values, and their importance weights.

    Small samples lose a clean value mostly when half their values happen to cluster. So in most rows
    one run of ``m // 2`` gaps is shrunk to a log-uniform total, in place of its beta-distributed one.
    """
    from scipy.special import betaln

    run = m // 2
    starts = m - 1 - run
    # Totals under `least` are a hundred times rarer than the rate, and can be left out.
    least = math.exp((math.log(rate) + math.log(run / 100) + betaln(run, m - run)) / run)
    least = max(least, _SMALLEST_MASS)
    span = -math.log(least)
    shrunk = round(_DRAWS * (1 - _PLAIN_SHARE))

    gaps = rng.standard_exponential((_DRAWS, m))
    offset = np.arange(m) - (1 + np.arange(shrunk) % starts)[:, None]
    inside = (offset >= 0) & (offset < run)
    mass = np.exp(-span * (np.arange(shrunk) + 0.5) / shrunk)[:, None]
    part = gaps[:shrunk]
    within, without = ((part * mask).sum(axis=1, keepdims=True) for mask in (inside, ~inside))
    part *= np.where(inside, mass / within, (1 - mass) / without)
    edges = gaps.cumsum(axis=1)
    uniforms = edges[:, :-1] / edges[:, -1:]

    masses = np.clip(uniforms[:, run:] - uniforms[:, :starts], least / 2, 1 - _SMALLEST_MASS)
    log_ratio = betaln(run, m - run) - run * np.log(masses) - (m - run - 1) * np.log1p(-masses)
    ratio = np.where(masses >= least, np.exp(np.minimum(log_ratio, _LOG_LARGEST)) / span, 0).mean(axis=1)
    return uniforms, 1 / (_PLAIN_SHARE + (1 - _PLAIN_SHARE) * ratio) / _DRAWS


def _tabulate(ppf: Curve, isf: Curve, rate: float) -> tuple[Array, Array]:
    """Return logits, dense near 0, and the quantiles there, measured from the median."""
    depth = 12 - math.log(rate)
    half = np.sinh(np.linspace(0, math.asinh(depth), _QUANTILES + 1)[1:])
    tail = 1 / (1 + np.exp(half))
    with np.errstate(all="ignore"):
        median = ppf(0.5)
        sides = [median - ppf(tail), isf(tail) - median]
    # Some of SciPy's quantile functions give out far in a tail: hold the last good value there.
    lower, upper = (np.maximum.accumulate(np.where(np.isfinite(side), side, 0)) for side in sides)
    return np.r_[-half[::-1], 0, half], np.r_[-lower[::-1], 0, upper]


_Tail = _FittedTail | _ComputedTail


@lru_cache(maxsize=64)
def _tails(distribution: Any, p: float, side: str) -> tuple[_Tail | None, _Tail | None]:
    """Return the lower and the upper side's calibration, or None for an open side."""
    rate = max(p / 2 if side == "both" else p, _SMALLEST_RATE)
    lower: _Tail
    upper: _Tail
    if rate in _NORMAL_CURVES and _is_normal(distribution):
        lower = upper = _FittedTail(*_NORMAL_CURVES[rate])
    else:
        logits, quantiles = _tabulate(*_quantile_functions(distribution), rate)
        lower = upper = _ComputedTail(logits, quantiles, rate)
        mirrored = -quantiles[::-1]
        needed = np.abs(logits) < 5 - math.log(rate)
        if not np.allclose(quantiles[needed], mirrored[needed], rtol=1e-6, atol=0):
            lower = _ComputedTail(logits, mirrored, rate)
    return None if side == "upper" else lower, None if side == "lower" else upper


def _is_normal(distribution: Any) -> bool:
    if isinstance(distribution, str):
        return distribution == "norm"
    from scipy import stats

    return type(getattr(distribution, "dist", distribution)) is type(stats.norm)
