from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]

def sweep_groups(
    X: _Floats,
    squares: _Floats,
    edges: NDArray[np.intp],
    l1: _Floats,
    l2: float,
    b: _Floats,
    r: _Floats,
    sweeps: int,
) -> None: ...
def fused_slope(pull: _Floats, slack: _Floats, b: _Floats, l1: float, fusion: float) -> float: ...
def move_stretches(
    X: _Floats, slack: _Floats, l1: float, fusion: float, l2: float, b: _Floats, r: _Floats, moves: int
) -> None: ...
