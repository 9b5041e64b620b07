from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robuststat._core.segments import Segments

_Floats: TypeAlias = NDArray[np.float64]
_Mask: TypeAlias = NDArray[np.bool_]

def survey(
    X: NDArray[Any], segments: Segments, rows: NDArray[np.intp] | None
) -> tuple[_Floats, _Floats, _Mask, _Mask]: ...
def label_ties(segments: Segments, y: _Floats, core: _Mask) -> tuple[_Floats, _Floats]: ...
