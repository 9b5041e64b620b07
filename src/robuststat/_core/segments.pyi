from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Mask: TypeAlias = NDArray[np.bool_]

def some(mask: _Mask) -> bool: ...

class Segments:
    offsets: NDArray[np.intp]
    sizes: NDArray[np.intp]
    count: int
    total: int
    workers: int
    def __init__(self, sizes: ArrayLike, workers: int) -> None: ...
    def spread(self, values: NDArray[Any]) -> Any: ...
    def sums(self, values: _Floats | None, where: _Mask | None = ...) -> _Floats: ...
    def medians(self, values: _Floats, where: _Mask | None = ...) -> _Floats: ...
    def lowest(self, values: _Floats, where: _Mask | None, counts: _Floats) -> _Floats: ...
