"""One face for fixed and data-dependent penalties."""

from typing import Any

import numpy as np

from robuststat._core.arguments import check_choice, check_number
from robuststat._core.plugin import Plugin, read_only
from robuststat.penalties.validation import Floats, validated

GROWTHS = ("linear", "power")
# In a dense matrix, a larger eigenvalue would drown the small ones in rounding.
MAX_EIGENVALUE = 1e10


class Penalty(Plugin):
    """A rule that gives a penalty on the coefficients, and how it grows with alpha. Immutable.

    Parameters
    ----------
    function : callable
        ``function(X, y, weights, **params)`` returns a diagonal (p,) or a matrix (p, p).
    name : str, optional
    params : dict, optional
        The function's options. Every penalty also takes ``growth``: "linear" for ``alpha * z``,
        or "power" for ``(1 + z)**alpha - 1``, on the diagonal or the eigenvalues z.
    uses_data : bool, default True
        False promises that the function reads only the number of columns, so it is built once.

    Examples
    --------
    >>> penalty = Penalty(lambda X, y, weights: [0, 1, 3], params={"growth": "power"})
    >>> penalty.at(penalty.build(np.eye(3), np.ones(3), np.ones(3)), 2)
    array([ 0.,  3., 15.])
    """

    kind = "penalty"
    uses_data: bool
    linear: bool
    _options: dict[str, Any]

    def __init__(
        self,
        function: Any,
        name: str | None = None,
        params: dict[str, Any] | None = None,
        uses_data: bool = True,
    ) -> None:
        super().__init__(function, name, params)
        options = self.params
        growth = options.pop("growth", "linear")
        check_choice("growth", growth, GROWTHS)
        self._check_call(function, ("X", "y", "weights"), options)
        vars(self).update(uses_data=bool(uses_data), linear=growth == "linear", _options=options)

    def _recipe(self) -> dict[str, Any]:
        return super()._recipe() | {"uses_data": self.uses_data}

    def build(self, X: Any, y: Any, weights: Any = None) -> Floats:
        """Return the checked penalty at unit strength: a diagonal (p,) or a matrix (p, p).

        The function sees read-only arrays, with zeros in the rows of zero weight.
        """
        X = np.asarray(X, np.float64)
        if X.ndim != 2:
            raise ValueError(f"X must have two dimensions, but has shape {X.shape}.")
        data = _without_rejected(X, y, weights) if self.uses_data else (X[:0], np.empty(0), np.empty(0))
        try:
            answer = self.function(*map(read_only, data), **self._options)
        except Exception as error:
            error.add_note(f"{self._title} raised this.")
            raise
        return validated(answer, X.shape[1], self._title)

    __call__ = build

    def at(self, base: Floats, alpha: float) -> Floats:
        """Return what `build` gave, at strength `alpha`. A dropped feature stays dropped at 0."""
        alpha = check_number("alpha", alpha, 0)
        if base.ndim == 1:
            dropped = np.isinf(base)
            return np.where(dropped, np.inf, self._grow(np.where(dropped, 0, base), alpha))
        if self.linear:
            return alpha * base
        values, vectors = np.linalg.eigh(base)
        values[values < values[-1] * len(base) * np.finfo(float).eps] = 0
        root = vectors * np.sqrt(np.minimum(self._grow(values, alpha), MAX_EIGENVALUE))
        return root @ root.T

    def _grow(self, badness: Floats, alpha: float) -> Floats:
        with np.errstate(over="ignore"):
            return alpha * badness if self.linear else np.expm1(alpha * np.log1p(badness))


def _without_rejected(X: Floats, y: Any, weights: Any) -> tuple[Floats, Floats, Floats]:
    y = np.asarray(y, np.float64)
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, np.float64)
    if y.shape[:1] != (len(X),) or weights.shape != (len(X),):
        raise ValueError(f"X has {len(X)} rows, but y has shape {y.shape} and weights {weights.shape}.")
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise ValueError("weights must be finite, not negative, and not all zero.")
    if not weights.all():
        X, y = X.copy(), y.copy()
        X[weights == 0] = y[weights == 0] = 0
    return X, y, weights
