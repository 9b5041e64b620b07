"""Stabilized kernel ridge regression, as a scikit-learn estimator that takes and gives up points."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from robuststat import weights
from robuststat._core.arrays import as_floats
from robuststat.regression.batch import FARTHEST, Floats
from robuststat.regression.inputs import as_precision, check_finite
from robuststat.regression.kernel import options
from robuststat.regression.kernel.dual import MATRICES, check_room
from robuststat.regression.kernel.fitting import KernelFitter
from robuststat.regression.kernel.screening import doubt
from robuststat.regression.kernel.similarity import Gram, Kernel, blocks
from robuststat.regression.kernel.updates import Forecast, UpdatableSystem

PER_ROW = ("y_fit_", "sample_weight_", "robustness_weights_", "badness_")


class StabilizedKernelRidge(KernelFitter):
    """Kernel ridge regression that gives what a tuned one would give on the clean rows.

    It predicts ``intercept_ + sum(dual_coef_[i] * kernel(x, X_fit_[i]))``, and minimises
    ``sum(sample_weight * robustness_weights_ * residuals**2) + alpha * dual_coef_ @ K @ dual_coef_``.

    Parameters
    ----------
    kernel : str or callable, default "rbf"
        One of scikit-learn's kernels, "precomputed", or a function of two rows.
    gamma : "auto", float, array of shape (p,) or None, default "auto"
        In the units of X. "auto" tunes it, with one for each column if that suits unlike spreads better.
        None is scikit-learn's default.
    alpha : "auto" or float, default "auto"
        The strength of the penalty, above 0.
    harshness : "auto" or float, default "auto"
        "auto" puts half weight at a badness of 4 (more with few rows). 0 trusts every row.
    weight_function : str, WeightFunction or callable, default "rational"
    degree, coef0, kernel_params
        As in scikit-learn's ``KernelRidge``.
    point_penalty : array of shape (n,) or (n, n), optional
        The point regularization matrix: ``alpha * point_penalty`` replaces ``alpha * I``. It is used as
        given, symmetric or not.
    fit_intercept : bool, default True
        The intercept is never penalised.
    n_components : "auto", int or None, default "auto"
        The most landmarks of a Nyström approximation, or None for an exact fit. "auto" is exact up to
        5,000 rows.
    random_state : int, default 0
        Draws the landmarks.
    max_iter : int, default 100
    tol : float, default 1e-4
        The loop stops when no weight would move by more.

    Attributes
    ----------
    dual_coef_, X_fit_, support_ : ndarray
        Each landmark's coefficient, row and position. In an exact fit every row is a landmark.
    intercept_, alpha_, harshness_, scale_ : float
    gamma_ : float, ndarray of shape (p,) or None
    robustness_weights_, badness_, y_fit_, sample_weight_ : ndarray of shape (n,)
        Badness is the studentized deleted residual, over the noise scale.
    exact_, converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> X = np.linspace(0, 6, 60)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> y[20] = 500
    >>> model = StabilizedKernelRidge().fit(X, y)
    >>> print(model.predict([[np.pi / 2]]).round(3), model.robustness_weights_[19:22].round(2))
    [1.] [1. 0. 1.]
    """

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: Any = "auto",
        alpha: Any = "auto",
        harshness: Any = "auto",
        weight_function: Any = "rational",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: Any = None,
        point_penalty: Any = None,
        fit_intercept: bool = True,
        n_components: Any = "auto",
        random_state: Any = 0,
        max_iter: int = 100,
        tol: float = 1e-4,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.alpha = alpha
        self.harshness = harshness
        self.weight_function = weight_function
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.point_penalty = point_penalty
        self.fit_intercept = fit_intercept
        self.n_components = n_components
        self.random_state = random_state
        self.max_iter = max_iter
        self.tol = tol

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")

    def _kernel(self) -> Kernel:
        return Kernel(self.kernel, self._parameters(), self.X_offset_, self.gamma_)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit one target. `sample_weight` holds relative precisions, not counts of repeated rows."""
        self._fit(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the rows of X. A precomputed X holds their kernel with every training row."""
        check_is_fitted(self)
        X, kernel = self._checked_X(X, False), self._kernel()
        out = np.full(len(X), self.intercept_, np.float64)
        for part in blocks(len(X) if len(self.support_) else 0, len(self.support_)):
            values = X[part][:, self.support_] if self._precomputed else kernel(X[part], self.X_fit_)
            out[part] += np.einsum("ij,j->i", values, self.dual_coef_)
        return out

    def _updatable(self) -> UpdatableSystem:
        """Return the factorised system. A copied or restored model builds it again."""
        check_is_fitted(self)
        if not self.exact_ or self.point_penalty is not None:
            raise ValueError("Updates need an exact fit (n_components=None) with no point_penalty; call fit.")
        system = self._system
        if system is None and not (self._precomputed and not hasattr(self, "kernel_matrix_")):
            kernel, X = (None, self.kernel_matrix_) if self._precomputed else (self._kernel(), self.X_fit_)
            overall = self.sample_weight_ * self.robustness_weights_
            gram = Gram(kernel, X, self.support_)
            system = UpdatableSystem(gram, self.y_fit_, overall, self.alpha_, self.fit_intercept)
        if system is None or not system.definite:
            raise ValueError("Updates need a kernel that is positive semi-definite on X; call fit.")
        return system

    def _adopt(self, system: UpdatableSystem, changes: dict[str, Any]) -> None:
        """Finish an update, all at once."""
        size = len(changes["y_fit_"])
        changes["intercept_"], changes["dual_coef_"] = system.coefficients()
        if self._precomputed:
            changes |= {"n_features_in_": size, "X_offset_": np.zeros(size)}
            for name in ("feature_names_in_", "kernel_matrix_"):
                self.__dict__.pop(name, None)
        self.__dict__.update(changes, support_=np.arange(size), _system=system)

    def _judge(self, point: Forecast, label: float, precision: float, trusted: Floats) -> float:
        """Return a new point's badness, on the scale of the fit."""
        if not (self.harshness_ and precision):
            return 0.0
        spread = self.scale_ * np.sqrt(self.mean_weight_ * (1 / precision + point.leverage))
        factor = doubt(np.array(label), trusted, np.array(precision * point.leverage))
        return float(min(abs(label - point.prediction), FARTHEST * spread) / spread * factor)

    def add_points(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Append rows, in O(m²) each, holding the tuning and the other rows' weights fixed.

        Each row is weighed in turn by its distance from the fit so far. With a precomputed kernel, X has
        a column for each of the m present rows and then one for each new row.
        """
        system, size = self._updatable(), len(self.y_fit_)
        if self._precomputed:
            X = as_floats("X", X)
            if X.ndim != 2 or not len(X) or X.shape[1] != size + len(X):
                raise ValueError(f"X has shape {X.shape}, but k new precomputed rows need (k, {size} + k).")
            check_finite("X", X)
            options.check_symmetric(X[:, size:])
        else:
            X = self._checked_X(X, False)
        y = self._labels(y if y is None or np.ndim(y) else [y], len(X))
        check_room(size + len(X), size + len(X), MATRICES, "Remove points, or call fit with n_components.")
        precision = as_precision("sample_weight", sample_weight, len(X))
        precision = np.ones(len(X)) if precision is None else precision
        function, kernel = weights.resolve(self.weight_function), self._kernel()
        rows = self.X_fit_ if self._precomputed else np.concatenate([self.X_fit_, X])
        trusted = self.y_fit_[self.robustness_weights_ >= self.robustness_weights_.max() / 2]
        robustness, badness = np.zeros(len(X)), np.zeros(len(X))
        self._detach()
        for i, (label, weight) in enumerate(zip(y, precision, strict=True)):
            end = size + i + 1
            point = system.forecast(X[i, :end] if self._precomputed else kernel(X[i : i + 1], rows[:end])[0])
            badness[i] = self._judge(point, label, weight, trusted)
            robustness[i] = (
                (weight > 0) * (badness[i] < FARTHEST) * function(self.harshness_ * badness[i : i + 1])[0]
            )
            system.append(point, label, weight * robustness[i])
            if robustness[i] >= 0.5:
                trusted = np.array([min(trusted.min(), label), max(trusted.max(), label)])
        added = zip(PER_ROW, (y, precision, robustness, badness), strict=True)
        self._adopt(system, {name: np.r_[getattr(self, name), new] for name, new in added} | {"X_fit_": rows})
        return self

    def remove_points(self, indices: Any) -> Self:
        """Remove rows, in O(m²) each, holding the tuning and the other rows' weights fixed.

        `indices` are positions among the present rows, or a mask. The rest keep their order.
        """
        system, size = self._updatable(), len(self.y_fit_)
        positions, stays = np.asarray(indices), np.ones(size, bool)
        if positions.size and positions.dtype.kind not in "iub":
            raise TypeError(f"indices must be whole numbers or a mask, got {positions.dtype} values.")
        try:
            stays[positions if positions.size else []] = False
        except IndexError as error:
            raise IndexError(f"indices must pick from the {size} present rows: {error}") from None
        if not (self.sample_weight_ * self.robustness_weights_)[stays].any():
            raise ValueError("indices must leave at least one row of positive weight.")
        self._detach()
        for index in np.flatnonzero(~stays)[::-1].tolist():
            system.delete(index)
        names = PER_ROW if self._precomputed else (*PER_ROW, "X_fit_")
        self._adopt(system, {name: getattr(self, name)[stays] for name in names})
        return self

    def _detach(self) -> None:
        """Let go of the system while it changes, so that an error or Ctrl-C leaves the model as it was."""
        self.__dict__.update(self._matrix_attribute())
        self._system = None

    def _matrix_attribute(self) -> dict[str, Floats]:
        """Return a precomputed matrix, which cannot be evaluated again once the system is gone."""
        return {"kernel_matrix_": self._system.matrix()} if self._precomputed and self._system else {}

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in super().__getstate__().items() if name != "_system"}
        return state | self._matrix_attribute()

    def to_state(self) -> dict[str, Any]:
        """Return the fit as a versioned dictionary that `robuststat.from_state` reads in every later release.

        A callable kernel is recorded by name, and must be given again with ``set_params``.
        """
        check_is_fitted(self)
        state = super().to_state()
        state["fitted"] |= self._matrix_attribute()
        return state

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Any:
        model = super()._from_state(state)
        for name in (*PER_ROW, "dual_coef_", "support_", "X_offset_"):
            setattr(
                model, name, np.array(getattr(model, name), np.intp if name == "support_" else float, ndmin=1)
            )
        count = len(model.support_)
        if not model._precomputed:
            model.X_fit_ = np.reshape(model.X_fit_, (count, model.n_features_in_)).astype(np.float64)
        sizes = {getattr(model, name).shape for name in PER_ROW} | ({(count,)} if model.exact_ else set())
        if model.dual_coef_.shape != (count,) or len(sizes) > 1:
            raise ValueError("dual_coef_, support_ and the rows' attributes disagree in shape")
        return model
