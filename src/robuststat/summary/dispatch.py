"""Chooses the layout for an input."""

from importlib import import_module
from typing import Any

import numpy as np

from robuststat.summary.arrays import Axis
from robuststat.summary.frames import as_frame
from robuststat.summary.grouped import GroupLayout
from robuststat.summary.labels import Labels
from robuststat.summary.layouts import ArrayLayout, FrameLayout


def lazily() -> Any:
    """Return the summaries of Dask collections. Data in memory never import them."""
    return import_module("robuststat.summary.lazy.calls")


def lay_out(
    x: Any,
    axis: Axis,
    by: Any = None,
    weights: Any = None,
    keepdims: bool = False,
    workers: int | None = None,
) -> ArrayLayout | FrameLayout | GroupLayout:
    """Divide any input that is in memory into slices."""
    frame = None if type(x) is np.ndarray else as_frame(x)
    if by is not None:
        if keepdims:
            raise ValueError("keepdims cannot be used with by.")
        return GroupLayout(x, frame, axis, by, weights, workers)
    if frame is None:
        return ArrayLayout(x, axis, keepdims)
    layout = FrameLayout(frame, axis, weights)
    if keepdims:  # labels cannot have an axis of length 1, so the result is an array that broadcasts
        layout.labels = Labels(layout.axes)
    return layout
