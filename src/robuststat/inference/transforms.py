"""The functions that a formula may call: formulaic's, made to step over missing values."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, C, stateful_transform


def _learning_from_present(transform: Callable[..., Any]) -> Callable[..., Any]:
    """Keep one missing value from spoiling the mean or the knots that a transform learns."""

    def wrapped(data: Any, *args: Any, _state: Any = None, **options: Any) -> Any:
        values = np.asarray(data, np.float64)
        present = np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
        if not _state and not present.all():
            transform(values[present], *args, _state=_state, **options)
        return transform(values, *args, _state=_state, **options)

    return stateful_transform(wrapped)


def _categorical(data: Any, contrasts: Any = None, *, levels: Any = None, **options: Any) -> Any:
    """Mark a factor. Its `levels` only set the order, so that unused ones can still be dropped."""
    if levels is not None:
        levels = list(levels)
        if others := [level for level in pd.Series(data).dropna().unique().tolist() if level not in levels]:
            raise ValueError(f"levels lacks {others[:5]}")
        data = pd.Series(data).astype(object).astype(pd.CategoricalDtype(levels))
    return C(data, contrasts, **options)


FUNCTIONS: dict[str, Any] = {
    **TRANSFORMS,
    **{
        name: _learning_from_present(TRANSFORMS[name])
        for name in ("center", "scale", "standardize", "bs", "cc", "cr", "cs")
    },
    **{name: getattr(np, name) for name in ("sqrt", "log1p", "sin", "cos")},
    "C": _categorical,
    "numpy": np,
}
