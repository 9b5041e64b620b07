from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robuststat._core.segments import Segments

_Floats: TypeAlias = NDArray[np.float64]
_Mask: TypeAlias = NDArray[np.bool_]

NARROW_WIDTH: int

class Design:
    X: Any
    segments: Segments
    rows: NDArray[np.intp] | None
    centre: _Floats
    scale: _Floats
    intercept: bool
    root: _Floats | None
    indicator: _Mask | None
    width: int
    def __init__(
        self,
        X: NDArray[Any] | tuple[tuple[_Floats, ...], ...],
        segments: Segments,
        rows: NDArray[np.intp] | None,
        centre: _Floats,
        scale: _Floats,
        intercept: bool,
        root: _Floats | None = ...,
        indicator: _Mask | None = ...,
        keep: bool = ...,
    ) -> None: ...
    def variant(
        self,
        centre: _Floats,
        scale: _Floats,
        intercept: bool,
        root: _Floats | None = ...,
        indicator: _Mask | None = ...,
    ) -> Design: ...
    def take(self, where: _Mask) -> Design: ...
    def dense(self, index: int) -> _Floats: ...
    def gram(
        self,
        weights: _Floats,
        y: _Floats | None,
        gram: _Floats | None,
        moment: _Floats | None,
        active: _Mask | None = ...,
        before: _Mask | None = ...,
    ) -> None: ...
    def gradient(self, coef: _Floats, y: _Floats | None, weights: _Floats, residuals: _Floats) -> _Floats: ...
    def residuals(
        self, coef: _Floats, y: _Floats | None, out: _Floats, active: _Mask | None = ...
    ) -> _Floats: ...
    def leverage(self, factor: _Floats | None, out: _Floats, active: _Mask | None = ...) -> _Floats: ...
    def apply(
        self,
        coef: _Floats | None,
        y: _Floats | None,
        residuals: _Floats | None,
        factor: _Floats | None,
        leverage: _Floats | None,
        active: _Mask | None,
        fitted: _Floats | None = ...,
    ) -> None: ...
