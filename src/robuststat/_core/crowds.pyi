from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from robuststat._core.design import Design

_Floats: TypeAlias = NDArray[np.float64]
_Mask: TypeAlias = NDArray[np.bool_]

def find_crowds(
    design: Design, core: _Mask, keys: _Floats, active: _Mask | None
) -> tuple[_Floats, _Floats]: ...
