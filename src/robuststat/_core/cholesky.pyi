from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from robuststat._core.segments import Segments

_Floats: TypeAlias = NDArray[np.float64]
_Mask: TypeAlias = NDArray[np.bool_]

def solve(
    segments: Segments,
    gram: _Floats | None,
    penalty: _Floats | None,
    moment: _Floats | None,
    factor: _Floats,
    coef: _Floats | None,
    active: _Mask | None,
) -> None: ...
def solve_tridiagonal(
    diagonal: _Floats, beside: _Floats, pull: _Floats, ratios: _Floats
) -> tuple[_Floats, _Floats]: ...
def find_aliased(gram: _Floats) -> _Mask: ...
