"""Least squares on the subset of the features that an information criterion prefers."""

from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from robuststat._core.arguments import check_choice, check_number
from robuststat._core.blas import one_blas_thread
from robuststat._core.subsets import best_subsets
from robuststat.regression.batch import Floats, Mask
from robuststat.regression.estimator import robustness_attributes
from robuststat.regression.inputs import auto_or_number, check_count
from robuststat.regression.sparse.fitting import SparseRegressor
from robuststat.regression.sparse.norms import Lasso
from robuststat.regression.sparse.solver import SparseSolver, Sparsity

FEW, MAX_EXHAUSTIVE = 20, 24  # features: searched whole by default, and at most
ALIASED = 1e-16  # a column adds nothing if the others leave less than this share of its squares
ROUNDING = 1e-13  # of the labels' length: the least noise that can be told from none
SPARE_ROWS = 20  # residual degrees of freedom from which the full model always measures the noise
CRITERIA = ("auto", "aic", "bic", "ric")


def _cost(criterion: Any, rows: float, columns: int) -> float:
    """Return the price of a feature, in noise variances."""
    if not isinstance(criterion, str):
        return check_number("criterion", criterion, 0)
    check_choice("criterion", criterion, CRITERIA)
    costs = {"aic": 2.0, "bic": float(np.log(max(rows, 1))), "ric": 2 * float(np.log(columns))}
    return costs.get(criterion, max(costs.values()))


def _stepwise(X: Floats, y: Floats, chosen: Mask, price: float, most: int) -> tuple[float, Mask]:
    """Add, drop or swap one column at a time while that lowers the criterion. Columns have unit length."""
    chosen, best = chosen.copy(), (np.inf, chosen)
    while True:
        members = np.flatnonzero(chosen)
        basis, triangle = np.linalg.qr(X[:, members])
        if (aliased := triangle.diagonal() ** 2 <= ALIASED).any():
            chosen[members[aliased.argmax()]] = False
            continue
        r, inside = y - basis @ (y @ basis), basis.T @ X
        value = r @ r + price * len(members) if len(members) <= most else np.inf
        if np.inf > best[0] <= value:
            return best
        best = float(value), chosen.copy()
        rest = X - basis @ inside
        pull, left = r @ rest, np.einsum("ij,ij->j", rest, rest)
        # Each member's own direction, which the other members do not span.
        own = solve_triangular(triangle, np.eye(len(members))) if len(members) else triangle
        own /= np.linalg.norm(own, axis=1, keepdims=True)
        lost, shared = (own @ (y @ basis))[:, None], own @ inside
        # The change in the criterion on dropping row i and adding column j; the last of each is "none".
        changes = np.zeros((len(members) + 1, len(chosen) + 1))
        changes[:-1, -1] = lost[:, 0] ** 2 - price
        if len(members) > most:
            changes[-1], changes[:, :-1] = np.inf, np.inf
        else:
            room, fresh = left + shared**2, (left > ALIASED) & (len(members) < most)
            changes[:-1, :-1] = lost**2 - (pull + lost * shared) ** 2 / np.where(room > ALIASED, room, np.inf)
            changes[-1, :-1] = price - pull**2 / np.where(fresh, left, np.inf)
            changes[:, members] = np.inf
        i, j = np.unravel_index(changes.argmin(), changes.shape)
        chosen[members[i : i + 1]] = False
        chosen[j : j + 1] = True


class SubsetSelection(SparseRegressor):
    """Least squares on the features that earn their place, unmoved by outliers.

    It weighs the rows as `StabilizedElasticNet` does, and then minimises
    ``sum(weights * residuals**2) + cost * noise**2 * (number of features)`` over subsets.

    Parameters
    ----------
    criterion : {"auto", "aic", "bic", "ric"} or float, default "auto"
        The cost: 2 for "aic", log(rows) for "bic", 2 log(features) for "ric", and the largest of the three
        for "auto".
    search : {"auto", "exhaustive", "stepwise"}, default "auto"
        "auto" is exhaustive up to 20 features. The limit is 24.
    max_features : int, optional
    noise : "auto" or float, default "auto"
        The standard deviation of the noise at the mean sample weight. "auto" takes it from the fit on all
        features or, with too few rows for that, from the tuned lasso.
    harshness, weight_function, fit_intercept, max_iter, tol
        As in `StabilizedRidge`.

    Attributes
    ----------
    support_ : ndarray of bool, shaped as `coef_`
    noise_, cost_ : float
        The values used.
    criterion_ : float
        The least value found.
    coef_, intercept_, robustness_weights_, badness_, scale_, harshness_, n_iter_, converged_
        As in `StabilizedRidge`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 6))
    >>> y = 2 * X[:, 1] - X[:, 4]
    >>> y[0] = 999
    >>> SubsetSelection().fit(X, y).coef_.round(6)
    array([ 0.,  2.,  0.,  0., -1.,  0.])
    """

    def __init__(
        self,
        criterion: Any = "auto",
        *,
        search: str = "auto",
        max_features: int | None = None,
        noise: Any = "auto",
        harshness: Any = "auto",
        weight_function: Any = "rational",
        fit_intercept: bool = True,
        max_iter: int = 100,
        tol: float = 1e-4,
    ) -> None:
        self.criterion = criterion
        self.search = search
        self.max_features = max_features
        self.noise = noise
        self.harshness = harshness
        self.weight_function = weight_function
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol

    @one_blas_thread()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each target. `sample_weight` holds relative precisions, not counts of repeated rows."""
        check_choice("search", self.search, ("auto", "exhaustive", "stepwise"))
        data, fits = self._data(X, y, sample_weight), []
        columns = data.X.shape[1]
        if self.search == "exhaustive" and columns > MAX_EXHAUSTIVE:
            raise ValueError(
                f"search='exhaustive' takes at most {MAX_EXHAUSTIVE} features, but X has {columns}; "
                "use search='stepwise'."
            )
        for batch in data.batches():
            solver = SparseSolver(batch, Sparsity(Lasso()))
            # Harsher weights would shrink the residuals below the noise that the criterion needs.
            outcome = self._judge(solver, None, tuned=True, tails=False)
            solver.solve(outcome.weights)
            found = robustness_attributes(outcome, data.rows, len(data.X))
            fits.append(found | self._select(solver, outcome.weights))
        self._store(fits, data.y.ndim == 2)
        return self

    def _select(self, solver: SparseSolver, weights: Floats) -> dict[str, Any]:
        """Search the subsets. The solver holds the tuned lasso, which is one place to start from."""
        X, y = solver.centred(weights)[:2]
        columns, rows, unit = X.shape[1], float(weights.sum()), float(solver.batch.label_scale[0])
        lengths = np.linalg.norm(X, axis=0)
        scale = 1 / np.where(lengths > 0, lengths, np.inf)
        X *= scale
        if len(X) > columns or not len(X):
            triangle: Any = np.linalg.qr(np.vstack([np.c_[X, y], np.zeros(columns + 1)]), mode="r")
            X, y = triangle[:, :-1], triangle[:, -1]
        cost, noise = _cost(self.criterion, rows, columns), auto_or_number("noise", self.noise)
        variance = _variance(solver, weights, X, y) if noise is None else (noise * unit) ** 2
        price = cost * max(variance, ROUNDING**2 * float(y @ y))
        most = min(columns, len(X), max(round(rows) - solver.first - 1, 1))
        if self.max_features is not None:
            most = min(most, check_count("max_features", self.max_features, 0))

        if self.search == "exhaustive" or (self.search == "auto" and columns <= FEW):
            squares, supports = best_subsets(X, y, most, ALIASED)
            values = squares + price * np.arange(most + 1)
            value, support = values.min(), supports[values.argmin()]
        else:
            lasso = (solver.coef != 0) & (np.cumsum(solver.coef != 0) <= len(X))
            found = [_stepwise(X, y, start, price, most) for start in (np.zeros(columns, bool), lasso)]
            value, support = min(found, key=lambda pair: pair[0])
        solver.coef[:] = 0
        solver.coef[support] = np.linalg.lstsq(X[:, support], y)[0] * (scale / solver.stretch)[support]
        intercept, slopes = solver.coefficients(weights)
        return {
            "coef_": slopes,
            "intercept_": intercept,
            "support_": support,
            "noise_": float(np.sqrt(variance)) / unit,
            "cost_": cost,
            "criterion_": float(value) / unit / unit,
        }


def _variance(solver: SparseSolver, weights: Floats, X: Floats, y: Floats) -> float:
    """Estimate the noise's variance from the full model if rows are to spare, or else from the lasso."""
    rows = weights.sum() - solver.first
    if rows - X.shape[1] >= min(SPARE_ROWS, max(X.shape[1] / 2, 1)):
        coef, _, rank, _ = np.linalg.lstsq(X, y)
        return float(np.square(y - X @ coef).sum() / (rows - rank))
    squares = np.einsum("i,i,i", weights, solver.residuals, solver.residuals)
    return float(squares / max(rows - np.count_nonzero(solver.coef), 1))
