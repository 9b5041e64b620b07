"""The lasso, the elastic net, and their group, graph and fused forms, as a scikit-learn estimator."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from robuststat._core.arguments import check_choice, check_number
from robuststat._core.arrays import as_floats
from robuststat._core.blas import one_blas_thread
from robuststat._core.caller import warn
from robuststat.regression.batch import Floats
from robuststat.regression.estimator import robustness_attributes, tuning_attributes
from robuststat.regression.fitting import Outcome
from robuststat.regression.inputs import auto_or_number, check_count, check_flag
from robuststat.regression.sparse.fitting import MAX_CELLS, Data, SparseRegressor
from robuststat.regression.sparse.norms import FusedLasso, GroupLasso, Indices, Lasso, Norm
from robuststat.regression.sparse.solver import SparseSolver, Sparsity
from robuststat.regression.sparse.tuning import alpha_for_budget

PATH_DECADES = 3  # as in scikit-learn
MAX_PATH_CELLS = 1 << 28


@dataclass(frozen=True)
class SparsePath:
    """The fits at several strengths, under one set of robustness weights.

    Attributes
    ----------
    alphas, intercepts : ndarray of shape (strengths,)
    coefs : ndarray of shape (strengths, p)
    robustness_weights : ndarray of shape (n,)
    standardized : bool
        Whether the strengths apply to standardised columns.

    Examples
    --------
    >>> StabilizedElasticNet(harshness=0).path([[-1], [1]], [-2, 2], alphas=[2, 0.5]).coefs.round(6)
    array([[0. ],
           [1.5]])
    """

    alphas: Floats
    coefs: Floats
    intercepts: Floats
    robustness_weights: Floats
    standardized: bool


def _group_codes(groups: Any, columns: int) -> Any:
    labels = np.asarray(groups, object)
    if labels.shape != (columns,) or not all(np.isscalar(label) and label == label for label in labels):
        raise ValueError(
            f"groups must hold one label, a number or a string, for each of the {columns} columns of X; "
            f"got shape {labels.shape}, or a label that is missing or is neither."
        )
    codes: dict[Any, int] = {}
    return np.array([codes.setdefault(label, len(codes)) for label in labels], np.intp)


def _edge_copies(edges: Any, X: Floats) -> tuple[Indices, Indices]:
    """Return a copy of both columns of each edge, and of each column without one, and the copies' groups."""
    pairs, columns = as_floats("edges", edges), X.shape[1]
    if pairs.size and (pairs.shape[1:] != (2,) or not np.isin(pairs, np.arange(columns)).all()):
        raise ValueError(f"edges must be pairs of feature positions from 0 to {columns - 1}.")
    pairs = np.unique(np.sort(pairs.reshape(-1, 2).astype(np.intp)), axis=0)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    alone = np.setdiff1d(np.arange(columns), pairs)
    if len(X) * (pairs.size + len(alone)) > MAX_CELLS:
        raise ValueError(f"edges needs two columns for each edge, and so over {MAX_CELLS:,} values.")
    return np.r_[pairs.ravel(), alone], np.r_[np.arange(pairs.size) // 2, len(pairs) + np.arange(len(alone))]


def _refit(solver: SparseSolver, outcome: Outcome, alpha: float, copies: Indices) -> tuple[float, Floats]:
    """Return the intercept and the slopes at this strength, under the outcome's weights."""
    solver.alpha[0] = alpha
    solver.solve(outcome.weights)
    if outcome.recentring is not None:
        solver.move_intercept(outcome.recentring.shift)
    if not solver.converged:
        warn(
            f"The fit did not reach its minimum at alpha={alpha:g}; raise alpha, or standardize.",
            ConvergenceWarning,
        )
    intercept, slopes = solver.coefficients(outcome.weights)
    return intercept, np.bincount(copies, slopes).astype(float)


class StabilizedElasticNet(SparseRegressor):
    """The lasso and its relatives, giving about what they would give on the clean rows, with no tuning.

    With ``w = sample_weight * robustness_weights_``, it minimises::

        sum(w * residuals**2) / (2 * sum(w)) + alpha * (l1_ratio * norm(b) + (1 - l1_ratio) * b @ b / 2)

    where b is `coef_`, and the norm is the sum of absolute values unless `groups`, `edges` or `fusion`
    is given. So alpha means what it does in scikit-learn's ElasticNet.

    Parameters
    ----------
    alpha : "auto" or float, default "auto"
        The strength of the penalty.
    budget : float, optional
        In place of alpha: the least squared error is sought while what alpha multiplies is at most this.
    l1_ratio : float in [0, 1], default 1.0
        1 is the lasso, and 0 is ridge.
    groups : array of shape (p,), optional
        A label for each column. The norm becomes the sum of ``sqrt(size) * |b[group]|``, so that a group
        enters or leaves whole.
    edges : array of shape (links, 2), optional
        Pairs of column positions, for the graph lasso. b is a sum of parts, one for each edge, under the
        group norm; so a column enters together with a neighbour.
    fusion : float in [0, 1], default 0.0
        The norm becomes ``(1 - fusion) * sum(abs(b)) + fusion * sum(abs(diff(b)))``, so that neighbouring
        columns share a coefficient.
    harshness, weight_function, fit_intercept, random_state, max_iter, tol
        As in `StabilizedRidge`. The last two govern the reweighting; each fit is solved to rounding.
    standardize : "auto" or bool, default "auto"
        If true, b is `coef_` times each feature's standard deviation over the clean rows. "auto" is false
        for an alpha or a budget that you give, and with `fusion`. Otherwise, if the features' spreads
        differ, validation decides.
    cv : int, splitter or list of splits, optional
        Tune alpha on these folds, in place of five that need no seed.

    Attributes
    ----------
    coef_, intercept_, robustness_weights_, badness_, scale_, alpha_, harshness_, alphas_, cv_errors_
    n_iter_, converged_
        As in `StabilizedRidge`.
    standardized_ : bool
        Whether `alpha_` applies to standardised features.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 60))
    >>> y = 3 * X[:, 7]
    >>> y[:3] = 500
    >>> model = StabilizedElasticNet().fit(X, y)
    >>> print(np.flatnonzero(model.coef_), model.coef_[7].round(3))
    [7] 3.0
    """

    converged_: Any

    def __init__(
        self,
        alpha: Any = "auto",
        *,
        budget: float | None = None,
        l1_ratio: float = 1.0,
        groups: Any = None,
        edges: Any = None,
        fusion: float = 0.0,
        harshness: Any = "auto",
        weight_function: Any = "rational",
        fit_intercept: bool = True,
        standardize: Any = "auto",
        cv: Any = None,
        random_state: Any = 0,
        max_iter: int = 100,
        tol: float = 1e-4,
    ) -> None:
        self.alpha = alpha
        self.budget = budget
        self.l1_ratio = l1_ratio
        self.groups = groups
        self.edges = edges
        self.fusion = fusion
        self.harshness = harshness
        self.weight_function = weight_function
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv
        self.random_state = random_state
        self.max_iter = max_iter
        self.tol = tol

    def _sparsity(self, X: Floats) -> tuple[Sparsity, Indices]:
        """Return the penalty, and the column of X for each of its coefficients."""
        fusion = check_number("fusion", self.fusion, 0, 1, "[]")
        ratio, copies = check_number("l1_ratio", self.l1_ratio, 0, 1, "[]"), np.arange(X.shape[1])
        if (self.groups is not None) + (self.edges is not None) + bool(fusion) > 1:
            raise ValueError("groups, edges and fusion cannot be combined; give one of them.")
        norm: Norm = FusedLasso(fusion) if fusion else Lasso()
        if self.groups is not None:
            norm = GroupLasso(_group_codes(self.groups, X.shape[1]))
        elif self.edges is not None:
            if ratio < 1:
                raise ValueError(f"edges needs l1_ratio=1, got {ratio:g}.")
            copies, codes = _edge_copies(self.edges, X)
            norm = GroupLasso(codes)
        if isinstance(self.standardize, str):
            check_choice("standardize", self.standardize, ["auto"])
            return Sparsity(norm, ratio, False if fusion else None), copies  # fusion presumes common units
        return Sparsity(norm, ratio, check_flag("standardize", self.standardize)), copies

    def _judged(self, data: Data, tuned: bool) -> Iterator[tuple[SparseSolver, Outcome, Indices]]:
        """Weigh the rows for each target. Unless `tuned`, the solver is left in a given strength's units."""
        sparsity, copies = self._sparsity(data.X)
        folds = None if self.cv is None else self._folds(data.X, data.y, data.rows)
        for batch in (data if self.edges is None else replace(data, X=data.X[:, copies])).batches():
            solver = SparseSolver(batch, sparsity)
            outcome = self._judge(solver, folds, tuned=tuned, tails=True)
            if not tuned:
                solver.set_units(outcome.start.typical, bool(sparsity.standardize))
            yield solver, outcome, copies

    @one_blas_thread()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each target. `sample_weight` holds relative precisions, not counts of repeated rows."""
        alpha = auto_or_number("alpha", self.alpha)
        budget = None if self.budget is None else check_number("budget", self.budget, 0, ends="()")
        if budget is not None and alpha is not None:
            raise ValueError(f"budget decides alpha, so leave alpha at 'auto'; got {alpha:g}.")
        data, fits, solved = self._data(X, y, sample_weight), [], []
        for solver, outcome, copies in self._judged(data, alpha is None and budget is None):
            strength = solver.alpha[0] if alpha is None else alpha
            if budget is not None:
                strength = alpha_for_budget(solver, outcome.weights, budget)
            intercept, slopes = _refit(solver, outcome, strength, copies)
            found = tuning_attributes(outcome) | robustness_attributes(outcome, data.rows, len(data.X))
            solved.append(solver.converged)
            found |= {"coef_": slopes, "intercept_": intercept, "standardized_": solver.standardized}
            fits.append(found)
        self._store(fits, data.y.ndim == 2)
        self.converged_ &= np.array(solved) if data.y.ndim == 2 else solved[0]
        return self

    @one_blas_thread()
    def path(self, X: Any, y: Any, sample_weight: Any = None, *, alphas: Any = 100) -> SparsePath:
        """Fit one target at many strengths, judging the rows once. The estimator itself is not changed.

        `alphas` lists the strengths, or counts them: they then fall by a factor of 1,000 from one that
        leaves nothing in the fit. Listed strengths count as given, for ``standardize="auto"``.
        """
        data = copy(self)._data(X, y, sample_weight)
        if data.y.ndim != 1:
            raise ValueError(f"y has shape {data.y.shape}, but a path is for one target.")
        given = (
            None if isinstance(alphas, int | np.integer) else np.array(as_floats("alphas", alphas), ndmin=1)
        )
        if given is not None and not (
            given.ndim == 1 and given.size and ((given >= 0) & (given < np.inf)).all()
        ):
            raise ValueError("alphas must be a count, or a list of finite numbers that are not negative.")
        count = check_count("alphas", alphas) if given is None else len(given)
        if count * data.X.shape[1] > MAX_PATH_CELLS:
            raise ValueError(f"alphas asks for {count:,} fits; the limit is {MAX_PATH_CELLS:,} coefficients.")
        solver, outcome, copies = next(self._judged(data, given is None))
        if outcome.loop is not None and not outcome.loop.converged[0]:
            warn(
                "The robustness weights did not converge; raise max_iter, or lower harshness.",
                ConvergenceWarning,
            )
        if given is None:
            given = solver.ceiling(solver.weigh(outcome.weights)) * np.logspace(0, -PATH_DECADES, count)
        intercepts, coefs = np.empty(count), np.empty((count, data.X.shape[1]))
        solver.coef[:] = 0
        for index in np.argsort(-given):
            intercepts[index], coefs[index] = _refit(solver, outcome, given[index], copies)
        weights = robustness_attributes(outcome, data.rows, len(data.X))["robustness_weights_"]
        return SparsePath(given, coefs, intercepts, weights, solver.standardized)
