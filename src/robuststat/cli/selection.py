"""Chooses the keys and the columns of numbers, and gathers them in memory or in a stream."""

import os
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

import robuststat as rs
from robuststat.cli.source import Batch, Source
from robuststat.cli.terminal import note

KEY = "key"  # the library sees all key columns as this one, and each column of numbers under its position
KEY_SEPARATOR = "\0"
STREAM_BYTES = 1 << 24  # batches are joined up to this size, since an update has a cost for each group
ASSUMED_MEMORY = 4 << 30  # where the system does not tell
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_budget(options: Namespace) -> int:
    """Return how many bytes of data may be held: --memory, or a quarter of the machine or the container."""
    if options.memory is not None:
        return int(options.memory)
    sizes = []
    with suppress(AttributeError, ValueError):
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for limit in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(limit).read_text()))
    return min(sizes, default=ASSUMED_MEMORY) // 4


def take(tables: Iterator[pa.Table], budget: int) -> tuple[list[pa.Table], bool]:
    """Return tables up to the first that passes the budget, and whether they were all within it."""
    held = []
    for table in tables:
        held.append(table)
        if (budget := budget - table.nbytes) < 0:
            return held, False
    return held, True


def gather(tables: Iterator[pa.Table], options: Namespace) -> pa.Table:
    """Join all the tables, for a subcommand that cannot stream."""
    budget = memory_budget(options)
    held, whole = take(tables, budget)
    if not whole:
        raise ValueError(
            f"{options.command} holds its columns in memory, and they take over {budget / 1e6:,.0f} MB. "
            "Use fewer columns, or raise --memory."
        )
    return pa.concat_tables(held)


def joined_keys(source: Source, batch: Batch, columns: Sequence[int]) -> pa.Array:
    """Return one text for each row that stands for all its keys."""
    keys = [source.text(batch, j) for j in columns]
    return keys[0] if len(keys) == 1 else pc.binary_join_element_wise(*keys, KEY_SEPARATOR)


def data_rows(source: Source, columns: Sequence[int], convert: Any) -> Iterator[pa.Table]:
    """Yield ``convert(batch)`` for each batch, without the blank rows."""
    rows = 0
    for batch in source.batches("Reading", columns):
        table, filled = pa.table(convert(batch)), source.filled(batch)
        table = table if filled is None else table.filter(filled)
        rows += len(table)
        yield table
    if not rows:
        raise ValueError("The file has no rows of data.")


class Selection:
    """The columns that describe, clean and compare work on."""

    def __init__(self, source: Source, options: Namespace) -> None:
        self.source, self.options = source, options
        self.keys = source.find(options.by, "--by")
        self.by = KEY if self.keys else None
        taken = {*self.keys, *source.find(options.text, "--text")}
        named = source.find(options.columns, "--columns")
        if both := taken.intersection(named):
            raise ValueError(f"--columns names {source.names[min(both)]!r}, which --by or --text names too.")
        self._wanted = named or [j for j in range(len(source.names)) if j not in taken]
        self._expected = source.expect_numbers(self._wanted, required=bool(named))
        self.columns: list[int] = []  # of numbers; final once the tables have been read

    def _convert(self, batch: Batch) -> dict[str, pa.Array]:
        values = dict(zip(self._expected, self.source.numbers(batch, self._expected), strict=True))
        if not batch.first_row:
            self.columns = [j for j in self._expected if not self.source.ruled_out(j)]
        found = {str(j): values[j] for j in self.columns} or {
            "none": pa.nulls(len(batch.cells), pa.float64())
        }
        return found | ({KEY: joined_keys(self.source, batch, self.keys)} if self.keys else {})

    def _tables(self) -> Iterator[pa.Table]:
        yield from data_rows(self.source, [*self.keys, *self._expected], self._convert)
        self.columns = [j for j in self._expected if self.source.is_numeric(j)]
        skipped = ", ".join(self.source.label(j) for j in self._wanted if j not in self.columns)
        if not self.columns:
            raise ValueError(
                f"No column holds numbers. Besides keys and --text there are: {skipped or 'none'}. "
                "If the names look wrong, check the file's quotes, or give --delimiter or --skip."
            )
        if skipped:
            note(f"Skipped, as not numeric: {skipped}.")

    def _numeric(self, table: pa.Table) -> pa.Table:
        return table.select([*map(str, self.columns), *([KEY] if self.keys else [])])

    def table(self) -> pa.Table:
        """Read everything into memory."""
        return self._numeric(gather(self._tables(), self.options))

    def summary(self) -> pa.Table:
        """Describe the columns: in memory if they fit, and otherwise as a stream."""
        tables, rule = self._tables(), self.options.rule
        held, whole = take(tables, memory_budget(self.options))
        if whole:
            found = rs.describe(self._numeric(pa.concat_tables(held)), by=self.by, rule=rule).to_frame()
            return found.append_column("approximate", pa.repeat(False, len(found)))
        stream, held = rs.StreamingSummary(rule), held[::-1]
        tables = chain((held.pop() for _ in range(len(held))), tables)
        while part := take(tables, STREAM_BYTES if self.keys else 0)[0]:
            stream.update(pa.concat_tables(part), by=self.by)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of columns since dropped
            found = stream.result().to_frame()
        found = found.filter(pc.is_in(found["column"], pa.array(list(map(str, self.columns)))))
        if guessed := pc.sum(found["approximate"]).as_py():
            note(f"{guessed:,} of {len(found):,} results are approximate, as the data exceed --memory.")
        return found
