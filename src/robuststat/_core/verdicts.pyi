from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from robuststat._core.rules import Rule

FIELDS: tuple[str, ...]

def judge(
    buckets: NDArray[np.float64], infinite: Sequence[float], rule: Rule, tie: float, ddof: float
) -> dict[str, float]: ...
