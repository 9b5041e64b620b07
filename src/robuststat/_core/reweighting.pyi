from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from robuststat._core.segments import Segments

_Floats: TypeAlias = NDArray[np.float64]
_Mask: TypeAlias = NDArray[np.bool_]

def delete_leverage(
    segments: Segments, leverage: _Floats, weights: _Floats, dof: _Floats, active: _Mask | None
) -> None: ...
def badness(
    segments: Segments,
    residuals: _Floats,
    weights: _Floats,
    leverage: _Floats,
    surprise: _Floats,
    influence: _Floats | None,
    exempt: _Mask | None,
    out: _Floats,
    active: _Mask | None,
) -> _Floats: ...
def deleted_squares(y: _Floats, fitted: _Floats, hat: _Floats, far: _Mask) -> _Floats: ...
def pack(segments: Segments, badness: _Floats, harshness: _Floats, active: _Mask) -> _Floats: ...
def settle(
    segments: Segments,
    badness: _Floats,
    harshness: _Floats,
    proposed: _Floats,
    fixed: _Floats | None,
    leverage: _Floats,
    weights: _Floats,
    step: float,
    tolerance: float,
    drift: _Floats,
    active: _Mask,
) -> None: ...
def psi_sums(
    segments: Segments,
    residuals: _Floats,
    z: _Floats,
    where: _Mask,
    factor: _Floats,
    table: _Floats,
    active: _Mask | None,
) -> tuple[_Floats, _Floats]: ...
