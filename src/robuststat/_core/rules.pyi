import enum
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

class Method(enum.IntEnum):
    WINDOW = 0
    IMPACT = 1
    PRINTED_IMPACT = 2
    WINSORIZE = 3
    MAD_REMOVAL = 4
    CALLBACK = 5
    MEDIAN = 6
    MAD = 7

class Rule:
    def __init__(
        self,
        method: Method,
        *,
        side: str = ...,
        remove: bool = ...,
        core: float = ...,
        max_impact: float = ...,
        fraction: float = ...,
        cutoffs: NDArray[np.float64] | None = ...,
        limits: tuple[float, float] = ...,
        callback: Callable[[NDArray[np.float64]], tuple[float, float]] | None = ...,
    ) -> None: ...
    def cutoffs(self, count: int) -> tuple[float, float]: ...

def tie(single: bool) -> float: ...
