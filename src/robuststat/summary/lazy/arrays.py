"""A Dask array without groups. Each block of the axes that stay is a problem of its own."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from robuststat._core.arrays import Array, as_array
from robuststat.summary.arrays import Axis, as_axes, as_weights
from robuststat.summary.driver import Fields
from robuststat.summary.labels import Labels
from robuststat.summary.layouts import ArrayLayout
from robuststat.summary.lazy import passes
from robuststat.summary.lazy.graphs import Graph, Key
from robuststat.summary.lazy.pieces import NO_KEYS, Job, Piece

WHOLE_SLICE = 1 << 22  # values, 32 MB; the default of Dask's setting "robuststat.whole-slice"
SERIES = 256  # long slices that are sketched together: 16 MB of state


def require_sizes(x: Any, why: str, name: str = "x") -> None:
    """Refuse an array whose chunks have unknown sizes."""
    if math.isnan(x.size):
        raise ValueError(
            f"{name} has chunks of unknown size, which {why}; call {name}.compute_chunk_sizes()."
        )


def lazy_weights(weights: Any, shape: tuple[int, ...], axes: tuple[int, ...]) -> Any:
    """Return weights as a Dask array in the shape of x. Lazy values are checked block by block."""
    if not isinstance(weights, da.Array):
        return da.broadcast_to(da.from_array(as_weights(weights, shape, axes)), shape)
    require_sizes(weights, "cannot be matched with x", "weights")
    if weights.shape != shape and weights.shape == tuple(shape[axis] for axis in axes):
        kept = tuple(axis for axis in range(len(shape)) if axis not in axes)
        weights = da.expand_dims(weights.transpose(np.argsort(axes).tolist()), kept)
    if weights.ndim != len(shape) or any(n not in (1, m) for n, m in zip(weights.shape, shape, strict=True)):
        raise ValueError(f"weights has shape {weights.shape}, but x has {shape}.")
    return da.broadcast_to(weights, shape)


def _in_memory(job: Job, axes: tuple[int, ...], block: Array, weights: Array | None = None) -> Fields:
    request = job.request()
    found = ArrayLayout(block, axes, False).summarize(request, weights)
    request.warn_of_empty()
    if "size" in found:
        found["missing"] = found.pop("size") - found["count"]
    return found


def _read(axes: tuple[int, ...], block: Array) -> Piece:
    kept = [axis for axis in range(block.ndim) if axis not in axes]
    size = math.prod(block.shape[axis] for axis in axes)
    rows = block.transpose(*kept, *axes).reshape(math.prod(block.shape[axis] for axis in kept), size)
    return Piece(NO_KEYS, np.array([0, size], np.intp), list(rows))


def _shaped(job: Job, shape: tuple[int, ...], table: passes.Table) -> Fields:
    passes.warn_of_trouble(job, table.found)
    return {name: values.reshape(shape)[()] for name, values in table.found.items()}


def _field(take: Callable[[Fields], Any], axes: tuple[int, ...], found: Fields) -> Any:
    return Labels(axes).attach(take(found))


def _assembled(grid: tuple[int, ...], labels: Labels, *blocks: Fields) -> tuple[Fields, Labels]:
    if len(blocks) == 1:
        return blocks[0], labels
    places = np.empty(len(blocks), object)
    found = {}
    for name in blocks[0]:
        for i, block in enumerate(blocks):
            places[i] = block[name]
        found[name] = np.block(places.reshape(grid).tolist())
    return found, labels


def _applied(apply: Callable[..., Any], axes: tuple[int, ...], found: Fields, block: Array) -> Any:
    return apply(block, ArrayLayout(block, axes, False), found["lower"], found["upper"])


class LazyArray:
    """The graph that summarises an array, and the ways to hand out its result."""

    def __init__(self, job: Job, x: Any, axis: Axis, weights: Any, keepdims: bool) -> None:
        as_array(np.empty(0, x.dtype))
        self.given, self.axes, self.keepdims, self.graph = x, as_axes(axis, x.ndim), keepdims, Graph()
        self.kept = [axis for axis in range(x.ndim) if axis not in self.axes]
        if any(math.isnan(x.shape[axis]) for axis in self.kept) and not self._is_cut_only_between_slices():
            require_sizes(x, "leaves the number of slices open")
        size = math.prod(x.shape[axis] for axis in self.axes)
        self.whole = (
            self._is_cut_only_between_slices()
            or size <= dask.config.get("robuststat.whole-slice", WHOLE_SLICE)
            or not job.streams
            or weights is not None
        )
        if weights is not None or (self.whole and not self._is_cut_only_between_slices()):
            require_sizes(x, "cannot be weighted or joined")
        self.x = x = self._rechunked(size)
        inputs = [x] if weights is None else [x, lazy_weights(weights, x.shape, self.axes).rechunk(x.chunks)]
        for array in inputs:
            self.graph.include(array)
        self.grid = tuple(x.numblocks[axis] for axis in self.kept)
        self.blocks: dict[tuple[int, ...], list[list[Key]]] = {place: [] for place in np.ndindex(self.grid)}
        for index in np.ndindex(x.numblocks):
            self.blocks[tuple(index[axis] for axis in self.kept)].append([(a.name, *index) for a in inputs])
        if self.whole:
            alone = [blocks[0] for blocks in self.blocks.values()]
            self.found = self.graph.each("summarize", partial(_in_memory, job, self.axes), alone)
        else:
            self.found = [self._in_passes(job, place) for place in self.blocks]

    def _is_cut_only_between_slices(self) -> bool:
        return all(self.given.numblocks[axis] == 1 for axis in self.axes)

    def _rechunked(self, size: float) -> Any:
        x = self.given
        if self._is_cut_only_between_slices():
            return x
        room = max(WHOLE_SLICE // max(int(size), 1), 1) if self.whole else SERIES
        chunks: dict[int, Any] = dict.fromkeys(self.axes, -1) if self.whole else {}
        for axis in reversed(self.kept):
            if (longest := max(x.chunks[axis])) > room:
                chunks[axis] = longest = room
            room = max(room // max(longest, 1), 1)
        return x.rechunk(chunks) if chunks else x

    def _in_passes(self, job: Job, place: tuple[int, ...]) -> Key:
        shape = tuple(self.x.chunks[axis][i] for axis, i in zip(self.kept, place, strict=True))
        tables = passes.summarize(self.graph, job, partial(_read, self.axes), self.blocks[place], 1, False)
        return self.graph.one("fields", partial(_shaped, job, shape), *tables)

    def statistic(self, take: Callable[[Fields], Any]) -> Any:
        """Return one number for each slice, as a Dask array."""
        name, ones = self.graph.name("statistic"), self.axes if self.keepdims else ()
        shown = range(self.x.ndim) if self.keepdims else self.kept
        for place, found in zip(self.blocks, self.found, strict=True):
            at = dict(zip(self.kept, place, strict=True))
            self.graph.add((name, *(at.get(axis, 0) for axis in shown)), partial(_field, take, ones), found)
        chunks = tuple((1,) if axis in self.axes else self.x.chunks[axis] for axis in shown)
        return da.Array(self.graph.tasks, name, chunks, np.float64)

    def gathered(self) -> Key:
        """Return the key of all the fields and their labels."""
        labels = Labels(self.axes if self.keepdims else ())
        return self.graph.one("gather", partial(_assembled, self.grid, labels), *self.found)

    def applied(self, apply: Callable[..., Any]) -> Any:
        """Return ``apply(block, layout, lower, upper)`` of each block, as a Dask array."""
        graph, name, x = self.graph, self.graph.name("apply"), self.x
        for blocks, found in zip(self.blocks.values(), self.found, strict=True):
            again = blocks if self.whole else graph.after(blocks, found)
            for (key,), (copy,) in zip(blocks, again, strict=True):
                graph.add((name, *key[1:]), partial(_applied, apply, self.axes), found, copy)
        sample = np.zeros_like(x._meta, shape=(1,))
        meta = _applied(apply, (0,), {"lower": np.float64(0), "upper": np.float64(0)}, sample)
        result = da.Array(graph.tasks, name, x.chunks, meta=meta)
        return result if x is self.given else result.rechunk(self.given.chunks)
