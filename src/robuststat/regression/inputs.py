"""Checks of a regression's data and options."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robuststat._core.arguments import check_number
from robuststat._core.arrays import as_floats
from robuststat.regression.batch import Floats


def auto_or_number(name: str, value: Any) -> float | None:
    """Return None for "auto", or else a finite number that is not negative."""
    if isinstance(value, str):
        if value != "auto":
            raise ValueError(f"{name} must be 'auto' or a number, got {value!r}.")
        return None
    return check_number(name, value, 0)


def check_flag(name: str, value: Any) -> bool:
    """Return a value that must be True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def check_count(name: str, value: Any, least: int = 1) -> int:
    """Return a value that must be a whole number."""
    if check_number(name, value, least) != int(value):
        raise ValueError(f"{name} must be a whole number, got {value!r}.")
    return int(value)


def as_generator(random_state: Any) -> np.random.Generator:
    """Return a generator from itself, a seed or None."""
    ready = random_state is None or isinstance(random_state, np.random.Generator)
    return np.random.default_rng(random_state if ready else check_count("random_state", random_state, 0))


def check_finite(name: str, values: NDArray[Any], columns: Sequence[Any] | None = None) -> None:
    """Raise an error that names the first column, and row, with NaN or infinity."""
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(values.sum()):
            return
    for j, column in enumerate(values.reshape(len(values), -1).T):
        bad = np.flatnonzero(~np.isfinite(column))
        if bad.size:
            what = "NaN" if np.isnan(column[bad[0]]) else "infinity"
            label = repr(str(columns[j])) if columns is not None else str(j)
            where = f"in column {label}, " if values.ndim > 1 or columns is not None else ""
            raise ValueError(
                f"{name} contains {what} {where}first at row {bad[0]} ({bad.size:,} such rows). "
                "Drop or fill those rows."
            )


def as_matrix(X: NDArray[Any]) -> NDArray[Any]:
    """Return X in a form that the kernels read, without a copy if it has one."""
    usable = X.dtype in (np.float64, np.float32) and X.flags.aligned
    return X if usable else X.astype(np.float64)


def as_priors(prior: Any, models: int, columns: int) -> list[Floats | None]:
    """Return each model's prior slopes, from one number, one row for all, a row for each, or None."""
    if prior is None:
        return [None] * models
    values = as_floats("prior", prior)
    if values.shape not in ((), (columns,), (models, columns)):
        raise ValueError(f"prior has shape {values.shape}, but X has {columns} columns.")
    check_finite("prior", values.reshape(-1))
    return list(np.broadcast_to(values, (models, columns)))


def as_precision(name: str, weights: Any, rows: int) -> Floats | None:
    """Return a user's row weights as float64, or None."""
    if weights is None:
        return None
    values = as_floats(name, weights)
    if values.ndim == 0:
        values = np.full(rows, values)
    if values.shape != (rows,):
        raise ValueError(f"{name} has shape {values.shape}, but must have one value for each of {rows} rows.")
    check_finite(name, values)
    if (values < 0).any():
        raise ValueError(f"{name} must not be negative, but holds {values.min():g}.")
    if rows and not values.any():
        raise ValueError(f"{name} must not be all zero: every weight is zero.")
    return values
