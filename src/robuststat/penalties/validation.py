"""What a valid penalty looks like."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Asymmetry or negative curvature that rounding explains, relative to the diagonal.
TOLERANCE = 1e-8


class InvalidPenalty(ValueError):
    """A penalty lacks the named property."""

    def __init__(self, message: str, lacks: str = "") -> None:
        super().__init__(message)
        self.lacks = lacks


def as_numbers(values: Any, title: str) -> Floats:
    """Return a dense float64 copy."""
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    except ValueError:
        raise InvalidPenalty(f"{title} is not a rectangular array.", "shape") from None
    if array.dtype.kind not in "fiub":
        raise InvalidPenalty(f"{title} must hold real numbers, but is {values!r:.60}.", "numbers")
    return array.astype(np.float64)


def validated(values: Any, p: int, title: str) -> Floats:
    """Return a diagonal (p,) in [0, inf], or a finite, symmetric, positive semi-definite (p, p)."""
    base = as_numbers(values, title)
    if base.shape not in ((p,), (p, p)):
        raise InvalidPenalty(
            f"{title} has shape {base.shape}, but {p} features need ({p},) or ({p}, {p}).", "shape"
        )
    if np.isnan(base).any():
        raise InvalidPenalty(f"{title} holds NaN at {np.argwhere(np.isnan(base))[0].tolist()}.", "numbers")
    diagonal = base if base.ndim == 1 else base.diagonal().copy()
    if (diagonal < 0).any():
        raise InvalidPenalty(
            f"{title} is negative, {diagonal.min():g}, for feature {diagonal.argmin()}.", "semi-definiteness"
        )
    if np.count_nonzero(base) == np.count_nonzero(diagonal):
        return diagonal
    if np.isinf(base).any():
        raise InvalidPenalty(f"{title} is a matrix with infinity, which only a diagonal may hold.", "numbers")
    # Judged at unit diagonal, so that the units of one feature cannot hide a fault in another.
    root = np.sqrt(np.where(diagonal > 0, diagonal, diagonal.max() or np.abs(base).max()))
    unit = base / root / root[:, None]
    skew = np.abs(unit - unit.T)
    if skew.max() > TOLERANCE:
        i, j = divmod(int(skew.argmax()), p)
        raise InvalidPenalty(
            f"{title} is not symmetric: [{i}, {j}] is {base[i, j]:g} and [{j}, {i}] is {base[j, i]:g}.",
            "symmetry",
        )
    try:
        np.linalg.cholesky(unit + TOLERANCE * np.eye(p))
    except np.linalg.LinAlgError:
        least = np.linalg.eigvalsh(base)[0]
        raise InvalidPenalty(
            f"{title} is not positive semi-definite: it has the eigenvalue {least:g}.", "semi-definiteness"
        ) from None
    return base / 2 + base.T / 2
