"""Turns a file's batches into the tables that the library sees, within a budget of memory."""

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from robuststat.cli.source import Batch, Source

KEY = "key"  # the library sees all key columns as this one, and each column of numbers under its position
KEY_SEPARATOR = "\0"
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
