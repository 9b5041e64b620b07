from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robuststat._core.rules import Rule

FIELDS: tuple[str, ...]

def summarize(
    values: NDArray[Any],
    mask: NDArray[np.bool_] | None,
    weights: NDArray[np.float64] | None,
    axes: tuple[int, ...],
    rule: Rule,
    fields: tuple[str, ...],
    ddof: float,
    workers: int,
    progress: Callable[[float], None] | None,
    offsets: NDArray[np.intp] | None = ...,
    vectors: list[Any] | None = None,
) -> tuple[dict[str, Any], int, int]: ...
