"""Safe summaries of data that arrive in pieces, in bounded memory."""

import os
import threading
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from robuststat._core import rules as kernel
from robuststat._core.arguments import check_number
from robuststat._core.arrays import Array, as_array
from robuststat._core.files import replacing
from robuststat._core.streams import Sketches
from robuststat._core.verdicts import FIELDS
from robuststat._core.workers import count_workers
from robuststat.summary import stream_format
from robuststat.summary.driver import COUNTS, Fields, Request
from robuststat.summary.frames import Frame, as_frame, blank_frame
from robuststat.summary.grouped import GroupLayout
from robuststat.summary.keys import find_groups
from robuststat.summary.labels import FrameLabels, GroupLabels, Labels
from robuststat.summary.layouts import FrameLayout
from robuststat.summary.result import Summary
from robuststat.summary.rules import RuleLike, compile_rule, is_compiled, resolve
from robuststat.summary.statistics import SUMMARY_FIELDS

MAX_SERIES = 1 << 26
_ONE_SLOT = np.zeros(1, np.intp)


@dataclass(frozen=True)
class Schema:
    """What every chunk of a stream must look like."""

    columns: tuple[Hashable, ...] | None  # None for a single series
    keys: tuple[Hashable, ...] | None  # the names of the key columns; None without groups
    library: str | None  # of the chunks, if they are frames or series
    single: bool = False  # whether every chunk was float32, which ties more loosely
    skipped: tuple[Hashable, ...] = ()

    @property
    def width(self) -> int:
        """The series in each group."""
        return 1 if self.columns is None else len(self.columns)

    def __str__(self) -> str:
        columns = "one series" if self.columns is None else f"the columns {list(self.columns)}"[:200]
        return columns if self.keys is None else f"{columns} by {len(self.keys)} key(s)"


class StreamingSummary:
    """Accumulates one series, the columns of a table, or keyed groups, in at most 64 KB a series.

    Up to 4,992 values, or 576 distinct ones, are held exactly. Beyond that, neighbours are merged
    into buckets that keep exact moments and every gap at which a rule could stop. The result is then
    still the in-memory one, unless a bound falls inside a bucket; `Summary.approximate` tells.

    Parameters
    ----------
    rule : {"impact", "mad", "winsorize"}, None or a built-in rule object
        A rule of your own needs the whole slice, and so cannot stream.
    workers : int, optional
        The most threads to use. They share out series, so one series uses one.

    Examples
    --------
    >>> stream = StreamingSummary().update([1, 2, 3]).update([4, 100])
    >>> print(stream.result().mean)
    2.8
    """

    def __init__(self, rule: RuleLike = "impact", *, workers: int | None = None) -> None:
        self.rule, self.workers = resolve(rule), workers
        if self.rule is not None and not is_compiled(self.rule):
            raise TypeError(
                f"rule {self.rule!r} cannot stream: only the built-in rules work on merged values."
            )
        count_workers(workers, 0)
        self._sketches, self._lock = Sketches(), threading.RLock()
        self._schema: Schema | None = None
        self._groups: dict[tuple[Any, ...], int] = {}
        self._admitted: dict[tuple[Any, ...], Array] = {}  # the slots for arrays of each row shape and dtype

    def update(self, chunk: Any, *, by: Any = None) -> Self:
        """Add a vector or a series, or the rows of a matrix or a frame. Missing values are omitted.

        Every chunk must have the same numeric columns, and have `by` (as in `describe`) or not.
        """
        frame = None if type(chunk) is np.ndarray else as_frame(chunk)
        with self._lock:
            if by is not None:
                self._update_groups(GroupLayout(chunk, frame, None, by, None, self.workers))
            elif frame is not None:
                self._update_frame(frame)
            else:
                self._update_array(*as_array(chunk, "chunk"))
        return self

    def _update_array(self, values: Array, mask: Array | None) -> None:
        if values.ndim > 2:
            raise ValueError(f"chunk must have at most two dimensions, but has shape {values.shape}.")
        if values.ndim == 0:
            values, mask = values.reshape(1), None if mask is None else mask.reshape(1)
        kind = values.shape[1:], values.dtype
        if (slots := self._admitted.get(kind)) is None:
            columns = tuple(range(values.shape[1])) if values.ndim == 2 else None
            schema = Schema(columns, None, None, values.dtype == np.float32)
            slots = self._admitted[kind] = self._admit(schema, None)[0]
        threads = 1 if values.ndim == 1 else count_workers(self.workers, 2 * values.size)
        self._sketches.update(values, mask, None, slots, threads)

    def _columns(self, frame: Frame, positions: list[int]) -> tuple[list[int], Schema]:
        """Return the columns to add, and their schema. An all-null column may have any dtype."""
        skipped = tuple(name for j, name in enumerate(frame.names) if j not in positions)
        if self._schema is not None:
            positions = [
                j
                for j in positions
                if frame.names[j] not in self._schema.skipped or not np.isnan(frame.column(j)).all()
            ]
        columns = None if frame.is_series else tuple(frame.names[j] for j in positions)
        single = all(str(frame.dtypes[j]).lower() == "float32" for j in positions)
        return positions, Schema(columns, None, frame.library, single, skipped)

    def _update_frame(self, frame: Frame) -> None:
        positions, schema = self._columns(frame, FrameLayout(frame, None, None).positions)
        columns = [frame.column(j) for j in positions]
        for slot, values in zip(self._admit(schema, None)[0], columns, strict=True):
            self._sketches.update(values, None, None, _ONE_SLOT + slot, 1)

    def _update_groups(self, layout: GroupLayout) -> None:
        keys = layout.groups.keys
        if layout.frame is None:
            names = layout.labels.columns
            schema = Schema(
                None if names is None else tuple(names), None, None, layout.values.dtype == np.float32
            )
        else:
            layout.positions, schema = self._columns(layout.frame, layout.positions)
        columns, sorter = list(layout.columns()), layout.sorter(self.workers)
        schema = replace(schema, keys=tuple(keys), skipped=layout.labels.skipped)
        slots = self._admit(schema, zip(*map(_plain_keys, keys.values()), strict=True))
        threads = count_workers(self.workers, 2 * layout.rows)
        for places, (values, mask) in zip(slots.T, columns, strict=True):
            hidden = None if mask is None else sorter.arrange(mask)
            self._sketches.update(sorter.arrange(values), hidden, sorter.offsets, places.copy(), threads)

    def _admit(self, schema: Schema, keys: Iterator[tuple[Any, ...]] | None) -> Array:
        """Check new data against the stream, and return their slots in the shape (groups, columns)."""
        own = self._schema or schema
        order: Any = range(own.width)
        if (
            own.columns
            and schema.columns
            and own.columns != schema.columns
            and len(own.columns) == len(schema.columns)
        ):
            places = {name: j for j, name in enumerate(own.columns)}
            if len(places) == own.width and places.keys() == set(schema.columns):
                order, schema = (
                    [places[name] for name in schema.columns],
                    replace(schema, columns=own.columns),
                )
        if own.columns != schema.columns or len(own.keys or ()) != len(schema.keys or ()):
            raise ValueError(f"The stream holds {own}, but was given {schema}.")
        rows = [()] if keys is None else list(keys)
        known = self._groups
        if (len(known) + sum(key not in known for key in rows)) * own.width > MAX_SERIES:
            raise ValueError(
                f"The stream would hold over {MAX_SERIES:,} series; by has too many distinct keys."
            )
        self._schema = own if schema.single or not own.single else replace(own, single=False)
        groups = np.array([known.setdefault(key, len(known)) for key in rows], np.intp)
        self._sketches.grow(len(known) * own.width)
        return np.add.outer(groups * own.width, np.array(order, np.intp))

    def _snapshot(self) -> tuple[Schema | None, list[tuple[Any, ...]], tuple[Array, Array, Array]]:
        with self._lock:
            return self._schema, list(self._groups), self._sketches.export()

    def _add(
        self, schema: Schema | None, keys: list[tuple[Any, ...]], arrays: tuple[Array, Array, Array]
    ) -> Self:
        if schema is not None:
            with self._lock:
                self._sketches.merge(*arrays, self._admit(schema, iter(keys)).ravel())
        return self

    def merge(self, other: "StreamingSummary") -> Self:
        """Add everything that another stream has seen, and leave that one as it is."""
        if not isinstance(other, StreamingSummary):
            raise TypeError(f"other must be a StreamingSummary, got {type(other).__name__}.")
        if stream_format.rule_record(other.rule) != stream_format.rule_record(self.rule):
            raise ValueError(f"other has the rule {other.rule!r}, but this stream has {self.rule!r}.")
        return self._add(*other._snapshot())

    def _labels(self) -> tuple[Labels, Array]:
        """Return the labels of the results, and the slots in their order and shape."""
        schema = self._schema or Schema(None, None, None)
        frame = None if schema.library is None else blank_frame(schema.library, schema.columns)
        slots = np.arange(len(self._groups) * schema.width).reshape(len(self._groups), schema.width)
        slots = slots[:, 0] if schema.columns is None else slots
        if schema.keys is None:
            slots = slots[0] if len(slots) else np.array(0)
            if frame is None:
                return Labels(), slots
            return FrameLabels(frame, list(range(schema.width)), (0,), list(schema.skipped)), slots
        columns = [_key_array([key[i] for key in self._groups]) for i in range(len(schema.keys))]
        found = find_groups(columns, len(self._groups))
        keys = dict(zip(schema.keys, found.keys.values(), strict=True))
        return GroupLabels(keys, schema.columns, frame, schema.skipped), slots[np.argsort(found.codes)]

    def _judge(self, rule: kernel.Rule, ddof: float) -> tuple[Fields, Labels]:
        with self._lock:
            labels, slots = self._labels()
            sketches = self._sketches if self._schema is not None else Sketches()
            sketches.grow(slots.size)
            tie = kernel.tie(self._schema is not None and self._schema.single)
            table, missing = sketches.judge(
                rule, slots.ravel(), tie, ddof, count_workers(self.workers, 1000 * slots.size)
            )
        kinds = dict.fromkeys(COUNTS, np.int64) | {"approximate": np.bool_}
        found = dict(zip(FIELDS, table.T, strict=True)) | {"missing": missing}
        return {
            name: v.astype(kinds.get(name, np.float64)).reshape(slots.shape)[()] for name, v in found.items()
        }, labels

    def result(self, *, ddof: float = 1) -> Summary:
        """Summarise what has arrived so far. The stream can go on afterwards."""
        found, labels = self._judge(compile_rule(self.rule, 1 << 62), check_number("ddof", ddof, 0))
        Request(
            None, (), slices=np.size(found["count"]), empty=int(np.sum(found["count"] == 0))
        ).warn_of_empty()
        return Summary(
            {name: found[name] for name in (*SUMMARY_FIELDS, "missing", "approximate")},
            labels,
            self.rule,
            ddof,
        )

    def to_bytes(self) -> bytes:
        """Return the state in the format that `save` writes."""
        schema, keys, arrays = self._snapshot()
        return stream_format.encode(self.rule, None if schema is None else vars(schema), keys, arrays)

    @classmethod
    def from_bytes(cls, data: bytes, *, workers: int | None = None, name: str = "data") -> Self:
        """Rebuild a stream from `to_bytes`. Damage raises ValueError."""
        count_workers(workers, 0)
        with stream_format.reading(data, name) as (rule, schema, keys, arrays):
            return cls(rule, workers=workers)._add(None if schema is None else Schema(**schema), keys, arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state, without pickle. The file is replaced in one step, so it is never half written."""
        data = self.to_bytes()
        with replacing(path) as temporary:
            temporary.write_bytes(data)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, workers: int | None = None) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one."""
        return cls.from_bytes(stream_format.read_file(path), workers=workers, name=repr(os.fspath(path)))

    def __getstate__(self) -> tuple[Any, ...]:
        return self.rule, self.workers, self._snapshot()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        StreamingSummary.__init__(self, state[0], workers=state[1])
        self._add(*state[2])

    def __repr__(self) -> str:
        groups = f" in {len(self._groups):,} groups" if self._schema and self._schema.keys else ""
        return f"<StreamingSummary of {self._schema or 'nothing yet'}{groups}, rule={self.rule!r}>"


def _plain_keys(keys: Array) -> list[Any]:
    """Return keys as objects that are equal from chunk to chunk, with None for a missing one."""
    plain = list(keys) if keys.dtype.kind in "mM" else keys.tolist()
    if keys.dtype.kind in "fmMO":
        return [key if key == key else None for key in plain]
    return plain


def _key_array(keys: list[Any]) -> Array:
    kinds = set(map(type, keys))
    if len(kinds) == 1 and kinds <= {int, float, bool, np.datetime64, np.timedelta64}:
        return np.array(keys)
    return np.fromiter(keys, object, len(keys))
