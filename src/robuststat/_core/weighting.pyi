import numpy as np
from numpy.typing import NDArray

MAX_BADNESS: float

class Kernel:
    def __init__(self, source: object, *constants: float) -> None: ...
    def fill(
        self, z: NDArray[np.float64], out: NDArray[np.float64], harshness: float, workers: int
    ) -> None: ...

def first_invalid(weights: NDArray[np.float64]) -> int: ...
