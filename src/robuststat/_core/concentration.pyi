from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from robuststat._core.design import Design
from robuststat._core.segments import Segments

_Floats: TypeAlias = NDArray[np.float64]
_Mask: TypeAlias = NDArray[np.bool_]

def skew(design: Design, use: _Mask, y: _Floats, active: _Mask | None) -> tuple[_Floats, _Floats]: ...
def concentrate(
    design: Design, y: _Floats, eligible: _Mask, starts: _Floats, size: _Floats, ridge: _Floats
) -> _Mask: ...
def core_sizes(rows: _Floats, rank: _Floats, shrink: _Mask, spare: float) -> _Floats: ...
def student_cut(z: float, df: _Floats, cap: _Floats | None = ...) -> _Floats: ...
def grow(
    segments: Segments,
    t: _Floats,
    limits: _Floats,
    cut: float,
    margin: float,
    keep: _Mask,
    scale: _Floats,
    active: _Mask | None,
) -> _Floats: ...
