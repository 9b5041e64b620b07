import numpy as np
from numpy.typing import NDArray

def best_subsets(
    X: NDArray[np.float64], y: NDArray[np.float64], most: int, aliased: float
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]: ...
