"""The second half of a comparison: every arm's moments within the common bounds, added up over blocks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from robuststat._core.arrays import Array
from robuststat.summary.comparison import contrast, count_used, find_control, within_common_bounds
from robuststat.summary.driver import COUNTS, Fields, Request
from robuststat.summary.lazy.pieces import look_up
from robuststat.summary.lazy.rows import LazyRows, Reader
from robuststat.summary.statistics import SUMMARY_FIELDS


def _block_moments(reader: Reader, rule: Any, control: Any, own: tuple[Fields, Any], *block: Any) -> Fields:
    layout, request = reader.layout(*block), Request(None, SUMMARY_FIELDS, workers=1, ddof=0)
    places = look_up(list(own[1].keys.values()), list(layout.groups.keys.values()))
    found = within_common_bounds(layout, request, own[0], rule, find_control(own[1], control), places)
    every_arm = {}
    for name, values in found.items():
        every_arm[name] = np.full(own[0]["count"].shape, 0 if name in COUNTS else np.nan)
        every_arm[name][places] = values
    return every_arm


def _average(values: Array, counts: Array) -> Array:
    total = counts.sum(0)
    return np.where(total > 0, np.where(counts > 0, values * (counts / total), 0).sum(0), np.nan)


@np.errstate(invalid="ignore")
def _merge(rule: Any, *blocks: Fields) -> Fields:
    parts = {name: np.array([block[name] for block in blocks]) for name in blocks[0]}
    used, found = count_used(rule, parts), {name: parts[name].sum(0) for name in COUNTS}
    # Equal means must give that very mean, or two constant arms would differ by rounding.
    least, most = np.fmin.reduce(parts["mean"]), np.fmax.reduce(parts["mean"])
    found["mean"] = _average(parts["mean"], used).clip(least, most)
    found["raw_mean"] = _average(parts["raw_mean"], parts["count"])
    spread = np.hypot(parts["std"], parts["mean"] - found["mean"]) * np.sqrt(used / used.sum(0))
    found["std"] = np.hypot.reduce(np.where(used > 0, spread, 0))
    return found | {name: np.fmax.reduce(parts[name]) for name in ("lower", "upper")}


def _compared(rule: Any, control: Any, own: tuple[Fields, Any], found: Fields) -> Any:
    used = count_used(rule, found)
    std = found["std"] * np.sqrt(used / np.where(used > 1, used - 1, np.nan))
    return contrast(found | {"std": std}, own[1], rule, control)


def compare(layout: LazyRows, rule: Any, control: Any) -> Any:
    """Return a delayed `Comparison`, given the graph that finds each arm's own bounds."""
    graph, own = layout.graph, layout.gathered()
    moments: Callable[..., Fields] = partial(_block_moments, layout.reader, rule, control)
    parts = graph.each("arms", moments, [[own, *block] for block in graph.after(layout.blocks, own)])
    total = graph.tree(partial(_merge, rule), parts)
    return graph.delayed(graph.one("compare", partial(_compared, rule, control), own, total))
