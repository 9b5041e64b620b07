"""What `fit_many` returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from robuststat._core.arrays import Array
from robuststat._core.text import shown_rows, text_table
from robuststat.inference.estimates import half_width
from robuststat.regression.batch import Floats
from robuststat.summary.frames import Frame
from robuststat.summary.labels import Labels


@dataclass(frozen=True, repr=False, eq=False)
class Fits:
    """Many regressions. Tables have a row for each fit, and a column for each of `terms`.

    Attributes
    ----------
    terms : list
        The names of the coefficients, the intercept first.
    keys : dict
        What tells the fits apart: ``{"response": names}``, or the groups' keys.
    params, bse, pvalues, df : ndarray of shape (fits, terms)
        Coefficients, standard errors, two-sided p-values and their degrees of freedom. NaN where a
        term is aliased or a fit has no data; with a penalty, `bse` and `pvalues` are NaN throughout.
    scale, nobs : ndarray of shape (fits,)
        The noise's standard deviation, and the rows that each fit was given.
    status : ndarray of str
        "ok", "aliased", "exact fit" (a constant response too), "not converged", "too few rows",
        "infinite values" (which were left out) or "no data".
    robustness_weights : ndarray shaped like Y
        NaN where a value was missing.
    """

    terms: list[Any]
    keys: dict[Hashable, Array]
    params: Floats
    bse: Floats
    pvalues: Floats
    df: Floats
    scale: Floats
    nobs: Array
    status: Array
    robustness_weights: Floats
    _template: Frame | None = field(default=None)

    @classmethod
    def empty(
        cls, terms: list[Any], keys: dict[Hashable, Array], shape: tuple[int, ...], template: Frame | None
    ) -> Self:
        """Make room for the results."""
        count = len(next(iter(keys.values())))
        params, bse, pvalues, df = (np.full((count, len(terms)), np.nan) for _ in range(4))
        return cls(
            terms, keys, params, bse, pvalues, df, np.full(count, np.nan), np.zeros(count, np.int64),
            np.empty(count, object), np.full(shape[::-1], np.nan).T, template,
        )  # fmt: skip

    @property
    def tvalues(self) -> Floats:
        """The coefficients over their standard errors."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.params / self.bse

    @cached_property
    def qvalues(self) -> Floats:
        """Benjamini-Hochberg q-values, for each term over the fits that have a p-value for it."""
        from scipy.stats import false_discovery_control  # slow to import

        qvalues = np.full_like(self.pvalues, np.nan)
        for p, q in zip(self.pvalues.T, qvalues.T, strict=True):
            if (tested := ~np.isnan(p)).any():
                q[tested] = false_discovery_control(p[tested])
        return qvalues

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """Return intervals that miss with probability `alpha`, in the shape (fits, terms, 2)."""
        reach = half_width(self.bse, self.df, alpha)
        return np.stack([self.params - reach, self.params + reach], axis=-1)

    def columns(self) -> dict[Hashable, Array]:
        """Return the columns of `to_frame` as arrays."""
        width = len(self.terms)
        figures = {
            "estimate": self.params, "std_error": self.bse, "statistic": self.tvalues,
            "p_value": self.pvalues, "q_value": self.qvalues,
        }  # fmt: skip
        columns: dict[Hashable, Array] = {"term": np.tile(np.array(self.terms, str), len(self.status))}
        columns |= {name: values.ravel() for name, values in figures.items()}
        columns |= {"nobs": np.repeat(self.nobs, width), "status": np.repeat(self.status.astype(str), width)}
        keys = {
            f"{name}_key" if name in columns else name: np.repeat(key, width)
            for name, key in self.keys.items()
        }
        return keys | columns

    def to_frame(self) -> Any:
        """Return a tidy frame, with a row for each fit and term, of the caller's kind or else pandas'."""
        if self._template is None:
            return Labels().table(self.columns(), ())
        return self._template.table(self.columns(), None)

    def __repr__(self) -> str:
        rows = shown_rows(len(self.status))
        names = [", ".join(str(key[row]) for key in self.keys.values()) for row in rows]
        columns = {str(term): self.params[rows, j] for j, term in enumerate(self.terms)}
        table = text_table(names, columns | {"status": self.status[rows]}, len(self.status))
        return f"{table}\nCoefficients of {len(self.status):,} fits; to_frame() adds errors and p-values."
