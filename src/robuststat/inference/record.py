"""The numbers of one fit, as plain data that can be stored and read back."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from robuststat.regression.batch import Floats

# Why a row would lose weight. Stored fits hold positions in this tuple.
REASONS = ("large residual", "influence", "far in X", "disputed level")
RESIDUAL, INFLUENCE, FAR, DISPUTED = range(len(REASONS))

_PER_TERM = ("params", "bse", "pvalues", "df", "centre")
_PER_ROW = ("rows", "fitted", "resid", "weights", "robustness_weights", "badness", "leverage", "reasons")


@dataclass(frozen=True, eq=False)
class Record:
    """What `LinearFit` presents. `cov` and `disputed_cov` are for the design less `centre`."""

    terms: list[str]
    response: str
    intercept: bool
    cov_type: str
    status: str
    converged: bool
    nobs: int
    n_missing: int
    alpha: float
    harshness: float
    scale: float
    rsquared: float
    rsquared_adj: float
    df_resid: float
    df_cov: float
    df_disputed: float
    params: Floats
    bse: Floats
    pvalues: Floats
    df: Floats
    centre: Floats
    cov: Floats
    disputed_cov: Floats
    aliases: Floats  # for each aliased term, a combination of the centred columns that is 0 in every row
    alphas: Floats
    cv_errors: Floats
    rows: NDArray[np.intp]
    fitted: Floats
    resid: Floats
    weights: Floats
    robustness_weights: Floats
    badness: Floats
    leverage: Floats
    reasons: NDArray[np.intp]

    def plain(self) -> dict[str, Any]:
        """Return a copy as a dictionary."""
        return {name: v.copy() if isinstance(v, np.ndarray | list) else v for name, v in vars(self).items()}

    @classmethod
    def read(cls, content: Mapping[str, Any]) -> Self:
        """Undo `plain`. Arrays may have become lists, those of one entry scalars, and NaN None."""
        terms = [str(term) for term in np.ravel(content["terms"])]
        width, count = len(terms), np.size(content["rows"])
        shapes: dict[str, Any] = dict.fromkeys(_PER_TERM, width) | dict.fromkeys(_PER_ROW, count)
        shapes |= {"cov": (width, width), "disputed_cov": (width, width), "aliases": (-1, width)}
        values: dict[str, Any] = {"terms": terms}
        for field in fields(cls)[1:]:
            name, value = field.name, content[field.name]
            if field.type in (str, bool, int):
                values[name] = field.type(np.asarray(value).item())
            elif field.type is float:
                values[name] = np.array(value, float).item()
            else:
                dtype = np.intp if name in ("rows", "reasons") else np.float64
                values[name] = np.array(value, dtype).reshape(shapes.get(name, -1))
        return cls(**values)
