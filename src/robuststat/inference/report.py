"""The printed summary of one fit, as text and as HTML."""

from dataclasses import dataclass
from html import escape
from typing import Self

import numpy as np

from robuststat._core.text import format_number, text_table
from robuststat.inference.estimates import half_width
from robuststat.inference.record import REASONS, Record

LOST = 0.5  # a row under this robustness weight is listed as having lost weight
PENALISED = (
    "A penalty biases the coefficients by an unknown amount, so there are no valid standard errors, "
    "p-values or intervals; fit with alpha=0 to get them."
)


def lost_rows(record: Record, below: float = LOST) -> np.ndarray:
    """Locate the fitted rows under a robustness weight, the lightest first."""
    lost = np.flatnonzero((record.robustness_weights < below) & (record.weights > 0))
    return lost[np.lexsort((-record.badness[lost], record.robustness_weights[lost]))]


def _notes(record: Record) -> list[str]:
    notes = [
        f"Residual sd {format_number(record.scale)} on {format_number(record.df_resid)} degrees of freedom. "
        f"R-squared {record.rsquared:.4f}, adjusted {record.rsquared_adj:.4f}.",
        f"{record.nobs:,} rows; "
        + (f"alpha = {record.alpha:.4g}." if record.alpha else f"{record.cov_type} covariance."),
    ]
    if record.n_missing:
        notes.append(f"Rows dropped for missing values: {record.n_missing:,}.")
    if len(lost := lost_rows(record)):
        counts = zip(REASONS, np.bincount(record.reasons[lost]), strict=False)
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in counts if count)
        notes.append(f"Rows under half weight: {len(lost):,} ({reasons}); see downweighted().")
    if aliased := [term for term, value in zip(record.terms, record.params, strict=True) if np.isnan(value)]:
        notes.append(f"Not defined because of singularities (aliased): {', '.join(aliased)}.")
    troubles = {
        PENALISED: record.alpha > 0,
        "The robustness weights did not converge.": not record.converged,
        "The fit is exact, so its standard errors say nothing about noise.": record.status == "exact fit",
        "There are too few rows, or clusters, for standard errors.": record.status == "too few rows",
    }
    return notes + [note for note, applies in troubles.items() if applies]


@dataclass(frozen=True, repr=False)
class Report:
    """A table of coefficients with notes. It prints as text, and shows as HTML in a notebook."""

    title: str
    terms: list[str]
    cells: dict[str, list[str]]
    notes: list[str]

    @classmethod
    def of(cls, record: Record, model: str, alpha: float) -> Self:
        """Summarise a fit, with intervals that miss with probability `alpha`."""
        params, reach = record.params, half_width(record.bse, record.df, alpha)
        columns = {"coef": params}
        if not record.alpha:
            with np.errstate(divide="ignore", invalid="ignore"):
                columns |= {"std err": record.bse, "t": params / record.bse, "P>|t|": record.pvalues}
            columns |= {f"[{alpha / 2:g}": params - reach, f"{1 - alpha / 2:g}]": params + reach}
        cells = {
            title: ["NA" if np.isnan(value) else format_number(value) for value in values]
            for title, values in columns.items()
        }
        kind = "Robust linear model" if record.harshness else "Linear model without reweighting"
        return cls(f"{kind}: {model}", record.terms, cells, _notes(record))

    def as_text(self) -> str:
        """Return plain text."""
        return "\n".join([self.title, "", text_table(self.terms, self.cells), "", *self.notes])

    def as_html(self) -> str:
        """Return an HTML fragment."""
        head = "".join(f"<th>{escape(title)}</th>" for title in ["", *self.cells])
        body = "".join(
            f"<tr><th>{escape(term)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}</tr>"
            for term, *cells in zip(self.terms, *self.cells.values(), strict=True)
        )
        html = (
            f"<table><caption>{escape(self.title)}</caption><thead><tr>{head}</tr></thead>"
            f"<tbody>{body}</tbody></table><p>{'<br>'.join(map(escape, self.notes))}</p>"
        )
        # These classes keep notebooks from typesetting a name between dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'

    __repr__ = as_text
    _repr_html_ = as_html
