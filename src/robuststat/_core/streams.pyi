from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robuststat._core.rules import Rule

_Floats: TypeAlias = NDArray[np.float64]
_Places: TypeAlias = NDArray[np.intp]

class Sketches:
    count: int
    def grow(self, count: int) -> None: ...
    def update(
        self,
        values: NDArray[Any],
        mask: NDArray[np.bool_] | None,
        offsets: _Places | None,
        slots: _Places,
        workers: int,
    ) -> None: ...
    def judge(
        self, rule: Rule, slots: _Places, tie: float, ddof: float, workers: int
    ) -> tuple[_Floats, NDArray[np.int64]]: ...
    def export(self) -> tuple[_Floats, _Floats, _Floats]: ...
    def merge(self, header: _Floats, buckets: _Floats, waiting: _Floats, slots: _Places) -> None: ...
