"""Compares the arms of an experiment."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robuststat._core import rules as kernel
from robuststat._core.arguments import check_number
from robuststat._core.arrays import Array
from robuststat._core.laziness import is_lazy
from robuststat._core.text import listed, shown_rows, text_table
from robuststat.summary.dispatch import lazily
from robuststat.summary.driver import Fields, Request
from robuststat.summary.frames import as_frame
from robuststat.summary.grouped import GroupLayout
from robuststat.summary.labels import GroupLabels
from robuststat.summary.result import Interval, Summary
from robuststat.summary.rules import Rule, RuleLike, removes, resolve
from robuststat.summary.statistics import SUMMARY_FIELDS

# An arm is a stray if it has fewer values than this count, or than this share of the control's.
STRAY_COUNT, STRAY_SHARE = 5, 0.01


def _field(name: str, doc: str) -> Any:
    return property(lambda self: self._labels.attach(self._found[name]), doc=doc)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Each arm against the control. Fields have an entry for each other arm, in the order of `arms`.

    Attributes
    ----------
    control
        The control's key.
    summary : Summary
        Every arm, the control included, within the common bounds: means, counts and what was clipped.
    """

    _found: Fields
    _labels: GroupLabels
    control: Any
    summary: Summary

    difference = _field("difference", "The arm's mean less the control's.")
    relative = _field("relative", "The difference over the size of the control's mean.")
    raw_difference = _field("raw_difference", "The difference of the ordinary means.")
    sem = _field("sem", "The standard error of the difference.")
    df = _field("df", "Welch's degrees of freedom.")
    pvalue = _field("pvalue", "The two-sided p-value of Welch's test, not adjusted for the number of arms.")
    n_low = _field("n_low", "The arm's values below the common lower bound.")
    n_high = _field("n_high", "The arm's values above the common upper bound.")

    @property
    def arms(self) -> Array:
        """The keys of the arms other than the control."""
        return self._labels.groups

    def _ends(self, confidence: float, relative: bool) -> tuple[Array, Array]:
        from scipy.special import stdtrit  # slow to import

        found = self._found
        reach = stdtrit(found["df"], (1 + check_number("confidence", confidence, 0, 1, "()")) / 2)
        middle, sem = (
            (found["relative"], found["relative_sem"]) if relative else (found["difference"], found["sem"])
        )
        reach = np.where(sem == 0, 0, reach * sem)
        return middle - reach, middle + reach

    def interval(self, confidence: float = 0.95, *, relative: bool = False) -> Interval:
        """Return Welch's interval for the difference, or the delta method's for the relative one."""
        return Interval(*map(self._labels.attach, self._ends(confidence, relative)))

    def columns(self, confidence: float = 0.95) -> dict[str, Array]:
        """Return the figures of `to_frame`, each flat."""
        found = self._found
        (low, high), (relative_low, relative_high) = (self._ends(confidence, kind) for kind in (False, True))
        columns = {name: found[name] for name in ("count", "mean", "control_mean", "difference")}
        columns |= {"low": low, "high": high, "relative": found["relative"]}
        columns |= {"relative_low": relative_low, "relative_high": relative_high}
        columns |= {name: found[name] for name in ("pvalue", "raw_difference", "n_low", "n_high")}
        return {name: np.ravel(values) for name, values in columns.items()}

    def to_frame(self, confidence: float = 0.95) -> Any:
        """Return a row for each arm and column, in the caller's kind of frame; for an array, in pandas'."""
        return self._labels.table(self.columns(confidence), self._found["mean"].shape)

    def __repr__(self) -> str:
        means, columns = self._found["mean"], self.columns()
        rows = shown_rows(means.size)
        shown = ("count", "mean", "difference", "low", "high", "relative", "pvalue", "raw_difference")
        table = text_table(
            self._labels.row_names(means.shape, rows),
            {name: columns[name][rows] for name in shown},
            means.size,
        )
        verdict = repr(self.summary).splitlines()[-1 - bool(self.summary.skipped) :]
        return "\n".join([table, f"Against {self.control!r}, with 95% intervals.", *verdict])


def find_control(labels: GroupLabels, control: Any) -> int:
    """Return the control's place among the arms."""
    arms = labels.groups
    wanted = tuple(control) if isinstance(control, list) else control
    if arms.dtype.kind in "mM":
        wanted = np.array(wanted, arms.dtype)[()]
    keys = list(arms) if arms.dtype.kind in "mM" else arms.tolist()
    if wanted not in keys:
        shown = listed(keys, 10)
        raise ValueError(f"control={control!r} is not one of the arms: {shown or 'there are none'}.")
    if len(keys) < 2:
        raise ValueError(f"by has only the control, {control!r}: there is nothing to compare it with.")
    return keys.index(wanted)


@np.errstate(divide="ignore", invalid="ignore")
def _welch(found: Fields, used: Array, control: int, others: Array) -> Fields:
    from scipy.special import stdtr  # slow to import

    mean, sem, df = found["mean"], found["std"] / np.sqrt(used), used - 1
    base, difference = mean[control], mean[others] - mean[control]
    error = np.hypot(sem[others], sem[control])
    welch_df = 1 / ((sem[others] / error) ** 4 / df[others] + (sem[control] / error) ** 4 / df[control])
    certain = np.where(difference == 0, np.nan, 0)  # both arms constant
    return {name: found[name][others] for name in ("count", "mean", "n_low", "n_high")} | {
        "control_mean": np.broadcast_to(base, difference.shape),
        "difference": difference,
        "raw_difference": found["raw_mean"][others] - found["raw_mean"][control],
        "sem": error,
        "df": welch_df,
        "pvalue": np.where(error == 0, certain, 2 * stdtr(welch_df, -np.abs(difference / error))),
        "relative": difference / np.abs(base),
        "relative_sem": np.hypot(sem[others], mean[others] / base * sem[control]) / np.abs(base),
    }


def compare(
    x: Any, *, by: Any, control: Any, rule: RuleLike = "impact", workers: int | None = None
) -> Comparison:
    """Compare each arm's mean with the control's, safely.

    The rule finds each arm's own bounds, and all arms are then held to the envelope of those. Bounds
    for each arm alone would create differences, and bounds for the pooled data would shrink a real
    shift in a small arm. A stray arm, of under five values or 1% of the control's, does not widen the
    bounds of the others. Welch's test follows. Missing values are omitted.

    Parameters
    ----------
    x : array-like, series or frame
        The outcome. Each numeric column of a frame or a matrix is compared on its own.
    by : array-like, column name, or a list of those
        The arm of each row.
    control
        The control's key.
    rule, workers
        As in `describe`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> result = compare([1, 2, 3, 4, 900, 3, 4, 5, 6, 7], by=list("aaaaabbbbb"), control="a")
    >>> print(result.difference, result.raw_difference)
    [1.6] [-177.]
    """
    rule = resolve(rule)
    request = Request(rule, ("lower", "upper", "count"), workers=workers)
    if is_lazy(x):
        return lazily().compare(request, x, by, control)
    layout = GroupLayout(x, as_frame(x), None, by, None, workers)
    place = find_control(layout.labels, control)
    own = layout.summarize(request)
    request = Request(None, SUMMARY_FIELDS, workers=workers)
    found = within_common_bounds(layout, request, own, rule, place)
    request.warn_of_empty()
    return contrast(found, layout.labels, rule, control)


def within_common_bounds(
    layout: GroupLayout, request: Request, own: Fields, rule: Rule | None, control: int, arms: Any = ...
) -> Fields:
    """Summarise each arm within the envelope of the `own` bounds, in which the layout has these `arms`.

    A stray arm, such as a misspelt or missing key, is too small for its own bounds to be trusted. It keeps
    its values, but one error in it must not lift the bounds of the real arms.
    """

    def summarize(envelope: Array, request: Request) -> Fields:
        windows = [kernel.Rule(kernel.Method.WINDOW, remove=removes(rule), limits=tuple(b)) for b in envelope]
        return layout.summarize(request, None, windows)

    def envelope(without: Any) -> Array:
        lower, upper = (np.where(without, np.nan, own[end]) for end in ("lower", "upper"))
        return np.column_stack([np.fmin.reduce(lower), np.fmax.reduce(upper)])

    stray = own["count"] < np.maximum(STRAY_COUNT, STRAY_SHARE * own["count"][control])
    stray[control] = False
    stray &= (~stray).sum(0) > 1  # only where there is another comparison to protect
    wide, narrow = envelope(False), envelope(stray)
    found = summarize(wide, request)
    if rule is None or np.array_equal(wide, narrow, equal_nan=True):
        return found
    real = summarize(narrow, replace(request))
    return {name: np.where(stray[arms], found[name], real[name]) for name in found}


def count_used(rule: Rule | None, found: Fields) -> Array:
    """Return how many values are behind each mean."""
    return found["count"] - removes(rule) * (found["n_low"] + found["n_high"])


def contrast(found: Fields, labels: GroupLabels, rule: Rule | None, control: Any) -> Comparison:
    """Compare arms that were summarised within common bounds."""
    place = find_control(labels, control)
    used = count_used(rule, found)
    others = np.delete(np.arange(len(used)), place)
    summary = Summary(found, labels, rule, 1)
    return Comparison(_welch(found, used, place, others), labels.only(others), control, summary)
