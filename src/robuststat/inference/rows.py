"""Reads the inputs of one regression, with NaN wherever a value is missing."""

from typing import Any

import numpy as np

from robuststat._core.arrays import Array, as_array
from robuststat.regression.batch import Floats, Mask
from robuststat.regression.inputs import as_matrix, as_precision
from robuststat.summary.frames import Frame, as_frame
from robuststat.summary.keys import find_groups


def read_matrix(
    values: Any, frame: Frame | None, name: str, leave_out: tuple[int, ...] = ()
) -> tuple[Array, Array | None, list[Any] | None]:
    """Return a matrix, its mask, and the names of its columns if it has any."""
    if frame is None:
        array, mask = as_array(values, name)
        if array.ndim not in (1, 2):
            raise ValueError(f"{name} must have one or two dimensions, but has shape {array.shape}.")
        shape = array.shape if array.ndim == 2 else (len(array), 1)
        return array.reshape(shape), None if mask is None else mask.reshape(shape), None
    positions = [j for j in range(len(frame.names)) if j not in leave_out]
    for j in positions:
        if not frame.is_numeric(j):
            raise TypeError(
                f"{name} must hold numbers, but its column {frame.names[j]!r} has the dtype "
                f"{frame.dtypes[j]}. Leave it out, or encode it as dummy columns."
            )
    names = [frame.names[j] for j in positions]
    return frame.matrix(positions), None, None if frame.is_series and not names[0] else names


def read_design(values: Any, frame: Frame | None, name: str) -> Array:
    """Return numbers as a matrix for the kernels, with NaN under a mask. `frame` is ``as_frame(values)``."""
    array, mask, _ = read_matrix(values, frame, name)
    return as_matrix(array if mask is None else np.where(mask, np.nan, array))


def _beside(values: Any, frame: Frame | None, name: str) -> Any:
    """Look up a column's name, or order a labelled series like the frame's rows."""
    if frame is None:
        return values
    if isinstance(values, str):
        frame.position(values, name)
        return frame.native[values]
    return frame.rows_like(values, name)


def read_vector(values: Any, frame: Frame | None, rows: int, name: str) -> Floats:
    """Return one number for each row."""
    values = _beside(values, frame, name)
    matrix = read_design(values, as_frame(values), name)
    if matrix.shape != (rows, 1):
        raise ValueError(
            f"{name} has shape {np.shape(values)}, but must have one value for each of {rows} rows."
        )
    return matrix[:, 0].astype(np.float64)


def read_weights(weights: Any, frame: Frame | None, rows: int) -> Floats | None:
    """Return a user's precisions, or None."""
    if weights is None:
        return None
    if isinstance(weights, int | float | np.number):
        weights = np.full(rows, weights)
    values = read_vector(weights, frame, rows, "weights")
    as_precision("weights", np.where(np.isnan(values), 1, values), rows)
    return values


def read_groups(groups: Any, frame: Frame | None, rows: int) -> Floats | None:
    """Return a code for each row's cluster, or None."""
    if groups is None:
        return None
    found = find_groups(_beside(groups, frame, "groups"), rows, "groups")
    codes = found.codes.astype(np.float64)
    for last in next(iter(found.keys.values()))[-1:]:  # where a missing key stands
        if last is None or str(last != last) != "False":
            codes[codes == found.count - 1] = np.nan
    return codes


def complete_rows(rows: int, *arrays: Array | None) -> Mask:
    """Mark the rows in which no array has NaN."""
    present = np.ones(rows, bool)
    for array in arrays:
        if array is not None and (missing := np.isnan(array)).any():
            present &= ~missing.reshape(rows, -1).any(axis=1)
    return present
