"""Chooses the keys and the columns of numbers, and summarises them in memory or in a stream."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

import robuststat as rs
from robuststat.cli.source import Batch, Source
from robuststat.cli.tables import KEY, data_rows, gather, joined_keys, memory_budget, take
from robuststat.cli.terminal import note

STREAM_BYTES = 1 << 24  # batches are joined up to this size, since an update has a cost for each group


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
