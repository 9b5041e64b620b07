"""Summarises series that span many blocks: a sketch first, then recounts until no verdict is in doubt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from robuststat._core import rules as kernel
from robuststat._core import verdicts
from robuststat._core.arrays import Array, as_array
from robuststat._core.caller import warn
from robuststat._core.streams import Sketches
from robuststat.summary.driver import COUNTS, Fields
from robuststat.summary.lazy.cells import Cells
from robuststat.summary.lazy.doubts import Doubts, Ranks
from robuststat.summary.lazy.graphs import Graph, Key, aligned
from robuststat.summary.lazy.pieces import Job, Piece, join, look_up, stack_keys, unite

RECOUNTS = 3  # one nearly always does; each further one narrows a window 4,096 times
LISTED = 1 << 20  # values that the series of one shard may list in a recount: 40 MB
LISTED_EACH = 1 << 14  # but each may list this many

Series: TypeAlias = tuple[int, int]  # a group's place in its shard, and a column
Counts: TypeAlias = dict[Series, tuple[Cells, Array]]


@dataclass(frozen=True)
class Sketch:
    """The exported state of a series for each group and column, and how many of its values were masked."""

    keys: list[Array]
    state: tuple[Array, Array, Array]
    masked: Array
    single: Array  # for each column, whether it is float32

    def add_to(self, sketches: Sketches, slots: Array) -> None:
        """Merge the series into these slots of a live state."""
        header, buckets, waiting = map(aligned, self.state)
        sketches.merge(header, buckets, waiting, slots.ravel())


@dataclass(frozen=True)
class Table:
    """Fields in the shape (groups, columns), and how to recount the series that are still in doubt."""

    keys: list[Array]
    found: Fields
    plan: dict[Series, Cells] = field(default_factory=dict)
    infinite: dict[Series, Array] = field(default_factory=dict)
    ties: Sequence[float] = ()


def _sketch(piece: Piece) -> Sketch:
    masked = np.zeros((len(piece.keys[0]), len(piece.columns)), np.int64)
    sketches, slots = Sketches(), np.arange(masked.size).reshape(masked.shape)
    sketches.grow(masked.size)
    for j, column in enumerate(piece.columns if masked.size else ()):
        values, mask = as_array(column)
        sketches.update(values, mask, piece.offsets, slots[:, j].copy(), 1)
        if mask is not None:
            masked[:, j] = np.diff(np.flatnonzero(mask).searchsorted(piece.offsets))
    single = np.array([column.dtype == np.float32 for column in piece.columns])
    return Sketch(piece.keys, sketches.export(), masked, single)


def _merge_sketches(*parts: Sketch) -> Sketch:
    keys, places = unite([part.keys for part in parts])
    width = len(parts[0].single)
    sketches, masked = Sketches(), np.zeros((len(keys[0]), width), np.int64)
    sketches.grow(masked.size)
    for part, groups in zip(parts, places, strict=True):
        part.add_to(sketches, np.add.outer(groups * width, np.arange(width)))
        masked[groups] += part.masked
    return Sketch(keys, sketches.export(), masked, np.logical_and.reduce([part.single for part in parts]))


def _review(job: Job, table: Table, counts: dict[Series, tuple[Cells | None, Array]]) -> Table:
    """Judge these series on their buckets, and plan a recount for those that are in doubt."""
    rule, found, plan = job.compiled(), {name: v.copy() for name, v in table.found.items()}, {}
    for series, (last, buckets) in counts.items():
        infinite, tie = table.infinite[series], table.ties[series[1]]
        if buckets[:, 2].sum() + infinite.sum() != found["count"][series]:
            raise ValueError("x gave other values when it was read again; persist it, or seed its source.")
        verdict = verdicts.judge(aligned(buckets), infinite.tolist(), rule, tie, job.ddof)
        doubts = Doubts(buckets, infinite, job.rule, verdict, tie)
        for name, value in (verdict | {"approximate": doubts.open or doubts.unknowable}).items():
            found[name][series] = value
        if doubts.open:
            cells = last or Cells(float(Ranks(*buckets.T[:3]).around_middle()[0, 0]))
            listed = doubts.values <= max(LISTED // len(counts), LISTED_EACH)
            plan[series] = replace(cells, levels=(*cells.levels, (doubts.windows, listed)))
    return replace(table, found=found, plan=plan)


def _first_verdicts(job: Job, sketch: Sketch) -> Table:
    shape, (header, buckets, waiting) = sketch.masked.shape, sketch.state
    sketches, slots, rule = Sketches(), np.arange(sketch.masked.size).reshape(shape), job.compiled()
    sketches.grow(slots.size)
    sketch.add_to(sketches, slots)
    ties = [kernel.tie(bool(single)) for single in sketch.single]
    values = np.empty((len(verdicts.FIELDS), *shape))
    for j, tie in enumerate(ties):
        values[:, :, j] = sketches.judge(rule, slots[:, j].copy(), tie, job.ddof, job.workers)[0].T
    found = dict(zip(verdicts.FIELDS, values, strict=True))
    found |= {"missing": header[:, 2].reshape(shape), "masked": sketch.masked}
    ends = np.cumsum(header[:, :2], axis=0).astype(np.intp)
    counts: dict[Series, tuple[Cells | None, Array]] = {}
    infinite = {}
    for slot in np.flatnonzero(header[:, 0]).tolist() if job.rule is not None else ():
        starts, series = ends[slot] - header[slot, :2].astype(np.intp), divmod(slot, shape[1])
        alone = np.outer(waiting[starts[1] : ends[slot, 1]], [1, 1, 0, 0, 0]) + np.array([0, 0, 1, 0, 0])
        counts[series] = None, np.concatenate([buckets[starts[0] : ends[slot, 0]], alone])
        infinite[series] = header[slot, 3:5]
    return _review(job, Table(sketch.keys, found, {}, infinite, ties), counts)


@dataclass(frozen=True)
class Plan:
    """The groups that are in doubt, and for each its shard and its series' cells."""

    keys: list[Array]
    cells: list[tuple[int, dict[Series, Cells]]]
    shards: int

    def __bool__(self) -> bool:
        return bool(self.cells)


def _shard_plan(table: Table) -> tuple[list[Array], list[dict[Series, Cells]]]:
    by_group: dict[int, dict[Series, Cells]] = {}
    for series, cells in table.plan.items():
        by_group.setdefault(series[0], {})[series] = cells
    return [key[list(by_group)] for key in table.keys], list(by_group.values())


def _plan(*parts: tuple[list[Array], list[dict[Series, Cells]]]) -> Plan:
    cells = [(shard, group) for shard, (_, groups) in enumerate(parts) for group in groups]
    return Plan(stack_keys([keys for keys, _ in parts]), cells, len(parts))


def _recount(read: Callable[..., Piece], plan: Plan, *block: Any) -> list[Counts]:
    counts: list[Counts] = [{} for _ in range(plan.shards)]
    if plan:
        piece = read(*block)
        places = look_up(plan.keys, piece.keys)
        for group in np.flatnonzero(places >= 0):
            shard, wanted = plan.cells[places[group]]
            for series, cells in wanted.items():
                run = piece.columns[series[1]][piece.offsets[group] : piece.offsets[group + 1]]
                counts[shard][series] = (
                    cells,
                    cells.count(run.compressed() if np.ma.isMaskedArray(run) else run),
                )
    return counts


def _merge_counts(*parts: Counts) -> Counts:
    planned = {series: cells for part in parts for series, (cells, _) in part.items()}
    return {
        series: (cells, cells.merge([part[series][1] for part in parts if series in part]))
        for series, cells in planned.items()
    }


def _finish(job: Job, table: Table) -> Table:
    """Give the fields their types, and apply the policy on NaN."""
    kinds = dict.fromkeys(COUNTS, np.int64) | {"approximate": np.bool_}
    with np.errstate(over="ignore"):
        known = table.found | {"var": table.found["std"] ** 2}
    names = {*job.fields, "count", "missing", "approximate"}
    found = {name: known[name].astype(kinds.get(name, np.float64)) for name in names}
    if job.nan_policy != "omit":
        job.request().apply_nan_policy(found, found["missing"] - known["masked"], "x")
    return Table(table.keys, found)


def _whole(job: Job, piece: Piece) -> Table:
    """Summarise groups that are held whole, as in memory."""
    request, parts = job.request(), []
    request.fields = tuple(dict.fromkeys((*job.fields, "count")))
    for j, column in enumerate(piece.columns):
        weights = None if piece.weights is None else piece.weights[j]
        parts.append(request.run(*as_array(column), (0,), weights, "x", aligned(piece.offsets)))
        if "size" in parts[-1]:
            parts[-1]["missing"] = parts[-1].pop("size") - parts[-1]["count"]
    return Table(piece.keys, {name: np.column_stack([part[name] for part in parts]) for name in parts[0]})


def _read_shards(read: Callable[..., Piece], reduce: Any, shards: int, *block: Any) -> list[Any]:
    return [piece if reduce is None else reduce(piece) for piece in read(*block).sharded(shards)]


def _shard_by_shard(merge: Callable[..., Any], *blocks: list[Any]) -> list[Any]:
    return [merge(*parts) for parts in zip(*blocks, strict=True)]


def _reduce(graph: Graph, merge: Callable[..., Any], blocks: list[Key], shards: int) -> list[Key]:
    """Merge each shard over the blocks. Neighbours go first, which saves most of the tasks."""
    near = [[key] for key in graph.level(partial(_shard_by_shard, merge), blocks)]
    return [graph.tree(merge, graph.each("shard", itemgetter(shard), near)) for shard in range(shards)]


def summarize(
    graph: Graph, job: Job, read: Callable[..., Piece], blocks: list[list[Key]], shards: int, whole: bool
) -> list[Key]:
    """Add the tasks that give a `Table` for each shard of the groups. `read` takes a block's inputs.

    With `whole`, the values themselves travel to their shard.
    """
    first = graph.each("sketch", partial(_read_shards, read, None if whole else _sketch, shards), blocks)
    merged = [[key] for key in _reduce(graph, join if whole else _merge_sketches, first, shards)]
    if whole:
        return graph.each("judge", partial(_whole, job), merged)
    tables = graph.each("judge", partial(_first_verdicts, job), merged)
    for _ in range(0 if job.rule is None else RECOUNTS):
        plan = graph.one("plan", _plan, *graph.each("doubts", _shard_plan, [[key] for key in tables]))
        again = graph.again(blocks, graph.one("gate", bool, plan))
        counts = graph.each("recount", partial(_recount, read), [[plan, *block] for block in again])
        pairs = zip(tables, _reduce(graph, _merge_counts, counts, shards), strict=True)
        tables = graph.each("judge", partial(_review, job), list(pairs))
    return graph.each("finish", partial(_finish, job), [[key] for key in tables])


def warn_of_trouble(job: Job, found: Fields) -> None:
    """Warn of empty slices, and of inexact ones where the result has no field to say so."""
    request = job.request()
    request.slices, request.empty = found["count"].size, int(np.sum(found["count"] == 0))
    request.warn_of_empty()
    if "count" not in job.fields and (inexact := np.count_nonzero(found.get("approximate", False))):
        warn(f"{inexact:,} of the results are approximate; describe tells which.", RuntimeWarning)
