"""What `describe` returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from robuststat._core.arguments import check_number
from robuststat._core.text import shown_rows, text_table
from robuststat.summary.driver import Fields
from robuststat.summary.labels import Labels
from robuststat.summary.rules import Rule, removes

COLUMNS = ("count", "missing", "mean", "raw_mean", "std", "sem", "lower", "upper", "n_low", "n_high")


class Interval(NamedTuple):
    """A confidence interval."""

    low: Any
    high: Any


def _field(name: str, doc: str) -> Any:
    return property(lambda self: self._labels.attach(self._plain(name)), doc=doc)


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """Safe statistics of each slice, and what the rule did to get them.

    Each field is a scalar, an array or a labelled series, like the result of `mean`.

    Examples
    --------
    >>> import robuststat as rs
    >>> rs.describe([1, 2, 3, 4, 5, 6, 7, 8, 9, 500])
    count  missing  mean  raw_mean    std    sem  lower  upper  n_low  n_high
       10        0   5.4      54.5  2.875  1.023      1      9      0       1
    ImpactClipping clipped 1 of 10 values.
    """

    _found: Fields
    _labels: Labels
    rule: Rule | None
    ddof: float

    count = _field("count", "The values that the rule saw: present, and of positive weight.")
    missing = _field("missing", "The NaN, null and masked values.")
    mean = _field("mean", "The mean after the rule.")
    raw_mean = _field("raw_mean", "The ordinary mean.")
    std = _field("std", "The standard deviation after the rule.")
    sem = _field("sem", "The standard error of the mean, which allows for the clipping.")
    lower = _field("lower", "The lower bound.")
    upper = _field("upper", "The upper bound.")
    n_low = _field("n_low", "The values below the lower bound.")
    n_high = _field("n_high", "The values above the upper bound.")

    @property
    def skipped(self) -> tuple[Any, ...]:
        """The columns of a frame that hold no numbers."""
        return self._labels.skipped

    @property
    def groups(self) -> Any:
        """With `by`, each group's key (a tuple, for several keys); otherwise None."""
        return self._labels.groups

    @property
    def approximate(self) -> Any:
        """Whether a bound fell among values that a stream had merged. Always False for data in memory."""
        return self._labels.attach(
            self._found.get("approximate", np.zeros(np.shape(self._found["mean"]), bool)[()])
        )

    def _plain(self, name: str) -> Any:
        """Return a field without labels. The derived ones cost nothing until they are read."""
        found = self._found
        if name not in found:
            found[name] = self._standard_error() if name == "sem" else found["size"] - found["count"]
        return found[name]

    def _degrees_of_freedom(self) -> Any:
        df = self._found["count"] - self._found["n_low"] - self._found["n_high"] - 1
        return np.where(df > 0, df, np.nan)[()]

    def _standard_error(self) -> Any:
        # s / sqrt(m) * (m - 1) / (h - 1) for h unclipped of m values, written with ddof=0 so that
        # weights enter as they do in weighted least squares.
        df = self._degrees_of_freedom()
        used = df + 1 if removes(self.rule) else self._found["count"]
        with np.errstate(invalid="ignore", divide="ignore"):
            spread = self._found["std"] * np.sqrt(1 - self.ddof / self._found.get("effective", used))
            return spread * (np.sqrt(used - 1) / df)

    def interval(self, confidence: float = 0.95) -> Interval:
        """Return the t interval for the mean, on one degree of freedom fewer than the unclipped values."""
        from scipy.special import stdtrit  # slow to import

        level = (1 + check_number("confidence", confidence, 0, 1, "()")) / 2
        distinct, where = np.unique(self._degrees_of_freedom(), return_inverse=True)
        reach = stdtrit(distinct, level)[where] * self._plain("sem")
        mean = self._found["mean"]
        return Interval(self._labels.attach(mean - reach), self._labels.attach(mean + reach))

    def to_frame(self) -> Any:
        """Return one row for each slice, in the caller's kind of frame; for an array, in pandas'."""
        columns = {name: np.ravel(self._plain(name)) for name in COLUMNS}
        if "approximate" in self._found:
            columns["approximate"] = np.ravel(self._found["approximate"])
        return self._labels.table(columns, np.shape(self._found["mean"]))

    def __repr__(self) -> str:
        means = np.asarray(self._found["mean"])
        rows = shown_rows(means.size)
        columns = {name: np.asarray(self._plain(name)).flat[rows] for name in COLUMNS}
        lines = [text_table(self._labels.row_names(means.shape, rows), columns, means.size)]
        total = f"{np.sum(self._found['count']):,} values"
        if means.size != 1:
            total += f" in {means.size:,} slices"
        if self.rule is None:
            lines.append(f"Ordinary statistics of {total}.")
        else:
            changed = np.sum(self._found["n_low"]) + np.sum(self._found["n_high"])
            verb = "removed" if removes(self.rule) else "clipped"
            lines.append(f"{type(self.rule).__name__} {verb} {changed:,} of {total}.")
        if guessed := np.count_nonzero(self._found.get("approximate", False)):
            which = "The result is" if means.size == 1 else f"{guessed:,} of the results are"
            lines.append(f"{which} approximate: a bound fell among values that were merged.")
        if self.skipped:
            lines.append(f"Skipped, as not numeric: {', '.join(map(str, self.skipped))}.")
        return "\n".join(lines)
