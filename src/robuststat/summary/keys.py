"""Turns the keys of groups into codes that count up in the order of the keys."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robuststat._core.arrays import Array
from robuststat._core.grouping import Sorter, number_bytes, number_objects, number_range, recode
from robuststat._core.workers import count_workers
from robuststat.summary.frames import Frame, PandasFrame, as_frame

Codes: TypeAlias = NDArray[np.int32]
Keys: TypeAlias = dict[Hashable, Array]

MAX_ROWS = (1 << 31) - 1  # codes are 32-bit
TABLE_SPAN = 1 << 16  # integer keys are looked up in a table if they span this many values, or half the rows


@dataclass(frozen=True)
class Groups:
    """Each row's group, and each group's key in one array for each key column. Missing keys come last."""

    codes: Codes
    keys: Keys
    positions: tuple[int, ...] = ()  # of the key columns, if they are the data's own

    @property
    def count(self) -> int:
        """The number of groups."""
        return len(next(iter(self.keys.values())))

    def order(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the rows sorted by group, in their own order within each, and the groups' sizes."""
        sorter = Sorter(self.codes, self.count, 1)
        return sorter.arrange(), np.diff(sorter.offsets)


def key_list(keys: Keys) -> Array:
    """Return one key for each group: a tuple, if there are several key columns."""
    columns = list(keys.values())
    if len(columns) == 1:
        return columns[0]
    plain = (column if column.dtype.kind in "mM" else column.tolist() for column in columns)
    return np.fromiter(zip(*plain, strict=True), object, len(columns[0]))


def _number(values: Array, workers: int | None) -> tuple[Codes, NDArray[np.intp]]:
    """Number distinct values in any order. Return each row's code, and a row for each code."""
    if values.dtype.kind in "OT":
        return number_objects(values.astype(object, copy=False))
    if values.dtype.kind in "iub" and values.dtype.isnative and values.flags.aligned and len(values):
        signed = values.view(f"i{values.itemsize}")
        least, most = int(signed.min()), int(signed.max())
        if most - least < max(TABLE_SPAN, len(values) // 2):
            return number_range(signed, least, most - least + 1)
    return number_bytes(
        np.ascontiguousarray(values).view(np.uint8),
        values.itemsize,
        None,
        count_workers(workers, len(values)),
    )


def _number_text(text: Any, workers: int | None) -> tuple[Codes, NDArray[np.intp]]:
    """Number an Arrow column of text from its buffers."""
    text = text.cast("large_string")
    if text.null_count:
        text = text.cast("large_binary").fill_null(b"\xff")  # which is no text in UTF-8
    if hasattr(text, "chunks"):
        text = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
    _, offsets, data = text.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    return number_bytes(np.frombuffer(data or b"", np.uint8), 0, offsets, count_workers(workers, len(text)))


def _is_missing(key: Any) -> bool:
    try:
        return key is None or bool(key != key)
    except TypeError:  # pandas.NA
        return True


def _ranks(keys: Array) -> NDArray[np.intp]:
    """Rank a few keys, equal ones alike and missing ones last."""
    missing = np.fromiter(map(_is_missing, keys), bool, len(keys)) if keys.dtype.kind == "O" else keys != keys
    present = keys[~missing]
    if present.dtype.kind == "O":  # these are distinct already
        items = present.tolist()
        try:
            order = sorted(range(len(items)), key=items.__getitem__)
        except TypeError:  # such as numbers among text
            order = sorted(range(len(items)), key=lambda i: (type(items[i]).__name__, str(items[i])))
        places = np.argsort(order)
    else:
        places = np.unique(present, return_inverse=True)[1]
    ranks = np.full(len(keys), places.max(initial=-1) + 1)
    ranks[~missing] = places
    return ranks


def _in_order(codes: Codes, keys: Array, ranks: NDArray[np.intp]) -> tuple[Codes, Array]:
    if np.array_equal(ranks, np.arange(len(ranks))):
        return codes, keys
    keys = keys[np.unique(ranks, return_index=True)[1]]
    if keys.dtype.kind == "O" and _is_missing(keys[-1]):
        keys[-1] = None
    recode(codes, ranks.astype(np.int32))
    return codes, keys


def _of_column(frame: Frame, position: int, workers: int | None) -> tuple[Codes, Array]:
    if (text := frame.arrow_text(position)) is not None:
        codes, rows = _number_text(text, workers)
        keys = frame.values_at(position, rows)
        return _in_order(codes, keys, _ranks(keys))
    values, ordered = frame.key(position)
    codes, rows = _number(values, workers)
    keys = frame.values_at(position, rows)
    ranks = _ranks(np.where(values[rows] < 0, np.nan, values[rows]) if ordered else keys)
    return _in_order(codes, keys, ranks)


def _of_array(key: Any, rows: int, argument: str, workers: int | None) -> tuple[Codes, Array]:
    if hasattr(key, "categories") and len(key) == rows:  # an array would lose a Categorical's order
        import pandas

        return _of_column(PandasFrame(pandas.Series(key)), 0, workers)
    values = np.asarray(key)
    if values.dtype.kind in "US" and not isinstance(key, np.ndarray):
        values = np.asarray(key, object)  # or NaN and numbers among the text would become text
    if values.shape != (rows,):
        raise ValueError(
            f"{argument} has shape {values.shape}, but must have one key for each of {rows:,} rows."
        )
    if np.ma.is_masked(key):
        values = values.astype(object)
        values[np.ma.getmask(key)] = None
    codes, places = _number(values, workers)
    return _in_order(codes, values[places], _ranks(values[places]))


def _is_name(key: Any, frame: Frame | None) -> bool:
    if frame is None or frame.is_series:
        return isinstance(key, str)
    return isinstance(key, str) or (isinstance(key, int | tuple) and _hashable(key) and key in frame.names)


def _hashable(key: Any) -> bool:
    return not isinstance(key, tuple) or all(isinstance(part, Hashable) for part in key)


def _key_parts(by: Any, rows: int, frame: Frame | None) -> Sequence[Any]:
    """Tell a list of several keys from a list that is one key."""
    if not isinstance(by, list | tuple) or not by or _is_name(by, frame):
        return [by]
    if len(by) != rows or len(by) <= 32:  # more keys than that, nobody has
        names = [] if frame is None or frame.is_series else frame.names
        vectors = [hasattr(part, "__len__") and not isinstance(part, str | bytes) for part in by]
        if all(vector or part in names for part, vector in zip(by, vectors, strict=True)):
            return by
        if names and len(by) != rows and isinstance(by[0], str):
            return by  # a misspelt name is reported as such
    return [by]


def find_groups(
    by: Any, rows: int, argument: str = "by", frame: Frame | None = None, workers: int | None = None
) -> Groups:
    """Group rows by an array or a series, a frame of keys, a column name of `frame`, or a list of those."""
    if rows > MAX_ROWS:
        raise ValueError(f"{argument} would group {rows:,} rows; the limit for one call is {MAX_ROWS:,}.")
    parts, positions = [], []
    try:
        for part in _key_parts(by, rows, frame):
            if _is_name(part, frame):
                if frame is None or frame.is_series:
                    raise ValueError(f"{argument}={part!r} names a column, but the data are not a frame.")
                positions.append(frame.position(part, argument))
                parts.append((part, *_of_column(frame, positions[-1], workers)))
            elif (own := as_frame(part if frame is None else frame.rows_like(part, argument))) is None:
                parts.append((None, *_of_array(part, rows, argument, workers)))
            elif own.rows != rows:
                raise ValueError(
                    f"{argument} has {own.rows:,} keys, but must have one for each of {rows:,} rows."
                )
            else:
                parts += [(name, *_of_column(own, j, workers)) for j, name in enumerate(own.names)]
    except TypeError as error:
        raise TypeError(f"{argument} holds values that cannot be keys: {error}") from None
    if not parts:
        raise ValueError(f"{argument} has no key columns.")

    codes, columns = parts[0][1], [parts[0][2]]
    for _, more, keys in parts[1:]:
        pairs = codes * np.int64(len(keys)) + more
        codes, places = _number(pairs, workers)
        codes, pairs = _in_order(codes, pairs[places], _ranks(pairs[places]))
        columns = [*(column[pairs // len(keys)] for column in columns), keys[pairs % len(keys)]]
    names = [name for name, _, _ in parts]
    plain = ["group"] if len(parts) == 1 else [f"group{i + 1}" for i in range(len(parts))]
    names = [
        other if name in (None, "") or names.count(name) > 1 else name
        for name, other in zip(names, plain, strict=True)
    ]
    return Groups(codes, dict(zip(names, columns, strict=True)), tuple(positions))
