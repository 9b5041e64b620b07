from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Numbered: TypeAlias = tuple[NDArray[np.int32], NDArray[np.intp]]

def number_range(keys: NDArray[Any], least: int, span: int) -> _Numbered: ...
def number_bytes(
    data: NDArray[np.uint8], width: int, offsets: NDArray[np.int64] | None, workers: int
) -> _Numbered: ...
def number_objects(keys: NDArray[Any]) -> _Numbered: ...

class Sorter:
    offsets: NDArray[np.intp]
    def __init__(self, codes: NDArray[np.int32], groups: int, workers: int) -> None: ...
    def arrange(self, values: NDArray[Any] | None = ...) -> NDArray[Any]: ...
