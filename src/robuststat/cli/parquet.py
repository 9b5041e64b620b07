"""Reads and copies Parquet files."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from robuststat.cli.source import Batch, Editor, Source, distinct_names

BATCH_CELLS = 1 << 21
_NUMERIC = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)


def _patched(cells: pa.Array, rows: np.ndarray, new: np.ndarray) -> pa.Array:
    """Replace some values, and keep the column's type."""
    kind = cells.type
    if pa.types.is_integer(kind):  # the largest int64 is rounded up as a float
        most = int(np.iinfo(kind.to_pandas_dtype()).max)
        values = pa.array([None if v != v else min(round(v), most) for v in new.tolist()], kind)
    else:
        values = pa.array(new, from_pandas=True).cast(kind, safe=False)
    places = np.arange(len(cells))
    places[rows] = len(cells) + np.arange(len(rows))
    return pa.concat_arrays([cells, values]).take(places)


class Parquet(Source):
    """A Parquet file. Its columns' own types say which hold numbers."""

    def __init__(self, path: Path, options: Namespace) -> None:
        super().__init__(path, options)
        with pa.OSFile(bytes(path)) as file:
            self._schema = pq.ParquetFile(file).schema_arrow
        self.names = distinct_names(self._schema.names)

    def _read(self, columns: Sequence[int] | None) -> Iterator[tuple[pa.RecordBatch, float]]:
        plain = self.names == self._schema.names and not any("." in name for name in self.names)
        names = [self.names[j] for j in columns] if columns and plain else None  # a dot would be a path
        with pa.OSFile(bytes(self.path)) as file:
            reader, done = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False), 0
            for cells in reader.iter_batches(1 + BATCH_CELLS // len(names or self.names), columns=names):
                done += len(cells)
                yield cells if names else cells.rename_columns(self.names), done / reader.metadata.num_rows

    def expect_numbers(self, columns: Sequence[int], required: bool) -> list[int]:
        found = [j for j in columns if any(test(self._schema.types[j]) for test in _NUMERIC)]
        if required and (others := [j for j in columns if j not in found]):
            raise ValueError(
                f"Column {self.names[others[0]]!r} holds {self._schema.types[others[0]]}, not numbers."
            )
        return found

    def numbers(self, batch: Batch, columns: Sequence[int]) -> list[pa.Array]:
        found = [batch.cells[self.names[j]] for j in columns]
        return [v if v.type == pa.float32() else v.cast(pa.float64(), safe=False) for v in found]

    def text(self, batch: Batch, column: int) -> pa.Array:
        cells = batch.cells[self.names[column]]
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        try:
            return cells.cast(pa.string()).fill_null("")
        except pa.ArrowException:
            raise ValueError(
                f"Column {self.names[column]!r} holds {cells.type}, which cannot be keys."
            ) from None

    def copy(self, target: BinaryIO, edit: Editor) -> None:
        with pq.ParquetWriter(target, self._schema) as writer:
            for batch in self.batches("Writing"):
                columns = batch.cells.columns
                for j, (rows, new) in edit(batch).items():
                    columns[j] = _patched(columns[j], rows, new)
                    if columns[j].null_count and not self._schema.field(j).nullable:
                        raise ValueError(
                            f"Column {self.names[j]!r} allows no nulls; choose a --rule that clips."
                        )
                writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=self._schema))
