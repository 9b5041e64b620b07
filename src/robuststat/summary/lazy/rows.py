"""Data that are cut into blocks of rows: a Dask frame or series, or an array with groups."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd

from robuststat._core.arrays import Array
from robuststat._core.laziness import is_lazy
from robuststat.summary.arrays import Axis, as_weights
from robuststat.summary.dispatch import lay_out
from robuststat.summary.driver import Fields
from robuststat.summary.grouped import GroupLayout
from robuststat.summary.keys import find_groups
from robuststat.summary.labels import GroupLabels, Labels
from robuststat.summary.layouts import plain_weights, with_missing
from robuststat.summary.lazy import passes
from robuststat.summary.lazy.arrays import lazy_weights, require_sizes
from robuststat.summary.lazy.graphs import FAN_IN, Graph, Key
from robuststat.summary.lazy.pieces import NO_KEYS, Job, Piece, look_up, stack_keys

MAX_SHARDS = 64  # of the groups; the tasks number blocks * shards / FAN_IN for each pass


@dataclass(frozen=True)
class Input:
    """Stands for a lazy argument: its place among a block's inputs."""

    place: int


@dataclass(frozen=True)
class Reader:
    """Lays out a block as the same call would in memory. Keys and weights are names or `Input`."""

    axis: Axis
    by: list[Any] | None
    weights: Any
    positions: list[int] | None = None  # the metadata's numeric columns, whatever a block's look like

    def _value(self, argument: Any, block: tuple[Any, ...]) -> Any:
        return block[argument.place] if isinstance(argument, Input) else argument

    def layout(self, *block: Any) -> Any:
        """Return the layout of one block."""
        by = None if self.by is None else [self._value(part, block) for part in self.by]
        layout: Any = lay_out(block[0], self.axis, by, self._value(self.weights, block), workers=1)
        if self.positions is not None:
            layout.positions = self.positions
        return layout

    def fields(self, job: Job, *block: Any) -> tuple[Fields, Any]:
        """Summarise each row of one block."""
        found = self.layout(*block).summarize(job.request(), self._value(self.weights, block))
        return with_missing(found), block[0].index

    def _weights(self, layout: Any, block: tuple[Any, ...]) -> list[Array] | None:
        weights, frame = self._value(self.weights, block), layout.frame
        if weights is None:
            return None
        if frame is not None:
            named = isinstance(weights, str)
            weights = (
                frame.numeric_column(weights, "weights") if named else frame.rows_like(weights, "weights")
            )
        weights, shape = plain_weights(weights), (len(block[0]), len(layout.positions))
        as_weights(weights, shape, (0,))  # only to check them: it would scale each block its own way
        weights = np.ma.filled(weights, 0).astype(np.float64)
        return list(np.broadcast_to(weights if weights.ndim == 2 else weights[:, None], shape).T)

    def __call__(self, *block: Any) -> Piece:
        layout = self.layout(*block)
        weights = self._weights(layout, block)
        if isinstance(layout, GroupLayout):
            sorter = layout.sorter(1)
            columns = [
                sorter.arrange(v)
                if mask is None
                else np.ma.array(sorter.arrange(v), mask=sorter.arrange(mask))
                for v, mask in layout.columns()
            ]
            weights = weights and [sorter.arrange(w) for w in weights]
            return Piece(list(layout.groups.keys.values()), np.array(sorter.offsets), columns, weights)
        columns = [layout.frame.column(j) for j in layout.positions]
        if layout.axes == (0, 1):
            columns, weights = [np.concatenate(columns)], weights and [np.concatenate(weights)]
        return Piece(NO_KEYS, np.array([0, len(columns[0])], np.intp), columns, weights)


def _sample(collection: Any) -> Any:
    """Return two rows in memory with a collection's types."""
    if isinstance(collection, da.Array):
        return np.ones_like(collection._meta, shape=(2, *collection.shape[1:]))
    from dask.dataframe.utils import meta_nonempty  # needs pyarrow, which arrays do not

    sample = meta_nonempty(collection._meta)
    return sample.set_axis(pd.RangeIndex(len(sample)))


def _category_orders(x: Any, by: list[Any], inputs: list[Any]) -> list[Any]:
    """Return each key column's dtype if it is categorical with known categories, and else None."""
    dtypes = []
    for part in by:
        key = inputs[part.place] if isinstance(part, Input) else x[part]
        for column in [key[name] for name in key.columns] if key.ndim == 2 else [key]:
            known = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.known
            dtypes.append(column.dtype if known else None)
    return dtypes


def _gather(
    job: Job, labels: Any, orders: list[Any], flat: bool, *tables: passes.Table
) -> tuple[Fields, Labels]:
    found = {name: np.concatenate([table.found[name] for table in tables]) for name in tables[0].found}
    passes.warn_of_trouble(job, found)
    rows: Any = 0
    if isinstance(labels, GroupLabels):
        keys = stack_keys([table.keys for table in tables])
        ranked = [
            k if dtype is None else pd.Categorical(k, dtype=dtype)
            for k, dtype in zip(keys, orders, strict=True)
        ]
        rows = np.argsort(find_groups(ranked, len(keys[0])).codes)
        named = {name: key[rows] for name, key in zip(labels.keys, keys, strict=True)}
        labels = GroupLabels(named, labels.columns, labels.frame, labels.skipped)
    return {name: values[rows, 0] if flat else values[rows] for name, values in found.items()}, labels


def _gather_rows(reader: Reader, sample: Any, *parts: tuple[Fields, Any]) -> tuple[Fields, Labels]:
    index = parts[0][1].append([index for _, index in parts[1:]])
    shell = sample.iloc[np.zeros(len(index), np.intp)].set_axis(index)
    found = {name: np.concatenate([fields[name] for fields, _ in parts]) for name in parts[0][0]}
    return found, reader.layout(shell).labels


def _by_row(take: Callable[[Fields], Any], part: tuple[Fields, Any]) -> Any:
    return pd.Series(take(part[0]), part[1])


def _attached(take: Callable[[Fields], Any], gathered: tuple[Fields, Labels]) -> Any:
    return gathered[1].attach(take(gathered[0]))


def _applied(apply: Callable[..., Any], reader: Reader, gathered: tuple[Fields, Any], *block: Any) -> Any:
    (found, labels), layout = gathered, reader.layout(*block)
    lower, upper = found["lower"], found["upper"]
    if isinstance(layout, GroupLayout):
        places = look_up(list(labels.keys.values()), list(layout.groups.keys.values()))
        if (places < 0).any():
            raise ValueError("by gave other keys when it was read again; persist it, or seed its source.")
        lower, upper = lower[places], upper[places]
    return apply(block[0], layout, lower, upper)


class LazyRows:
    """The graph that summarises blocks of rows, and the ways to hand out its result."""

    def __init__(self, job: Job, x: Any, axis: Axis, by: Any, weights: Any, keepdims: bool) -> None:
        if keepdims:
            raise ValueError("keepdims cannot be used with by, or on a Dask frame.")
        self.is_array = isinstance(x, da.Array)
        if self.is_array:
            if x.ndim not in (1, 2):
                raise ValueError(f"With by, x must have one or two dimensions, but has shape {x.shape}.")
            x = x.rechunk({1: -1}) if x.ndim == 2 else x
            if weights is not None:
                require_sizes(x, "cannot be weighted")
                weights = lazy_weights(weights, x.shape, (0,))
        self.x, self.inputs, self.graph, self.job = x, [x], Graph(), job
        several = isinstance(by, list | tuple) and all(self._is_key(part) for part in by) and len(by) > 0
        parts = None if by is None else [self._argument("by", p) for p in (by if several else [by])]
        reader = Reader(axis, parts, None if weights is None else self._argument("weights", weights))
        self.samples = [_sample(collection) for collection in self.inputs]
        self.layout = layout = reader.layout(*self.samples)
        self.reader = Reader(axis, parts, reader.weights, layout.positions)
        keys = map(self._keys, self.inputs)
        self.blocks = [list(block) for block in zip(*keys, strict=True)]
        self.per_row = layout.axes == (1,)
        if self.per_row and weights is not None:
            raise ValueError("weights cannot be used with axis=1 on a Dask frame; use to_dask_array.")

    def _keys(self, collection: Any) -> Any:
        keys = self.graph.include(collection)
        return [key[0] if isinstance(key, list) else key for key in keys]

    def _is_name(self, part: Any) -> bool:
        names = () if self.is_array or self.x.ndim == 1 else self.x.columns
        return (isinstance(part, str) and len(names) > 0) or (isinstance(part, int) and part in names)

    def _is_key(self, part: Any) -> bool:
        return self._is_name(part) or (hasattr(part, "__len__") and not isinstance(part, str | bytes))

    def _argument(self, name: str, value: Any) -> Any:
        """Return a column's name as it is, and cut anything else like x."""
        x = self.x
        if isinstance(value, str) or self._is_name(value):
            return value
        if not self.is_array:
            if not is_lazy(value) or len(value.__dask_keys__()) != x.npartitions:
                raise TypeError(f"{name} must name a column, or be a Dask series with the partitions of x.")
        elif is_lazy(value) and not isinstance(value, da.Array):
            raise TypeError(f"{name} must be an array, as x is; use to_dask_array(lengths=True).")
        elif not (is_lazy(value) and str(value.chunks) == str(x.chunks[: value.ndim or 1])):
            require_sizes(x, f"cannot be matched with {name}")
            if not is_lazy(value):
                value = np.asanyarray(
                    value, object if isinstance(value, list | tuple) and _has_text(value) else None
                )
            if value.shape not in (x.shape[:1], x.shape):
                raise ValueError(f"{name} has shape {value.shape}, but x has {x.shape[0]:,} rows.")
            chunks = x.chunks[: value.ndim]
            value = value.rechunk(chunks) if is_lazy(value) else da.from_array(value, chunks, name=False)
        self.inputs.append(value)
        return Input(len(self.inputs) - 1)

    def _rows(self) -> list[Key]:
        return self.graph.each("summarize", partial(self.reader.fields, self.job), self.blocks)

    def gathered(self) -> Key:
        """Return the key of all the fields and their labels."""
        graph, reader, layout = self.graph, self.reader, self.layout
        if self.per_row:
            return graph.one("gather", partial(_gather_rows, reader, self.samples[0]), *self._rows())
        shards = 1 if reader.by is None else min(-(-len(self.blocks) // FAN_IN), MAX_SHARDS)
        whole = reader.weights is not None or not self.job.streams
        tables = passes.summarize(graph, self.job, reader, self.blocks, shards, whole)
        orders = _category_orders(self.x, reader.by or [], self.inputs)
        flat = self.x.ndim == 1 or layout.axes == (0, 1)
        return graph.one("gather", partial(_gather, self.job, layout.labels, orders, flat), *tables)

    def _frame(self, keys: list[Key], meta: Any) -> Any:
        from dask.dataframe import from_graph  # needs pyarrow, which arrays do not

        meta = meta.iloc[:0].set_axis(self.x._meta.index)
        return from_graph(self.graph.tasks, meta, self.x.optimize().divisions, keys, "robuststat")

    def statistic(self, take: Callable[[Fields], Any]) -> Any:
        """Return one number for each slice: delayed, or for each row of a frame as a Dask series."""
        if self.per_row:
            keys = self.graph.each("statistic", partial(_by_row, take), [[key] for key in self._rows()])
            return self._frame(keys, pd.Series([], dtype=np.float64))
        return self.graph.delayed(self.graph.one("statistic", partial(_attached, take), self.gathered()))

    def applied(self, apply: Callable[..., Any]) -> Any:
        """Return ``apply(block, layout, lower, upper)`` of each block, in a collection like x."""
        graph, step = self.graph, partial(_applied, apply, self.reader)
        if self.per_row:
            inputs = [[found, *block] for found, block in zip(self._rows(), self.blocks, strict=True)]
        else:
            bounds = self.gathered()
            inputs = [[bounds, *block] for block in graph.after(self.blocks, bounds)]
        ordinary = Job(None, ("lower", "upper"), "omit", 1, 1).request()
        meta = step((self.layout.summarize(ordinary), self.layout.labels), *self.samples)
        if not self.is_array:
            return self._frame(graph.each("apply", step, inputs), meta)
        name = graph.name("apply")
        for i, keys in enumerate(inputs):
            graph.add((name, i, 0)[: 1 + self.x.ndim], step, *keys)
        return da.Array(graph.tasks, name, self.x.chunks, meta=meta)


def _has_text(keys: Any) -> bool:
    return any(isinstance(key, str | bytes) for key in keys)
