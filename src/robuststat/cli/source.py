"""What the subcommands need from a file, whatever its format."""

from abc import ABC, abstractmethod
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robuststat._core.text import listed
from robuststat.cli.terminal import progress


@dataclass(frozen=True)
class Batch:
    """Some rows as the file has them, and how many came before."""

    cells: pa.RecordBatch
    first_row: int


# For each column's position, the rows of a batch that change, and their new values (NaN for none).
Edits: TypeAlias = dict[int, tuple[NDArray[np.intp], NDArray[np.float64]]]
Editor: TypeAlias = Callable[[Batch], Edits]


def distinct_names(names: Sequence[str]) -> list[str]:
    """Give every column a name of its own.

    >>> distinct_names(["a", "", "a"])
    ['a', 'column2', 'a_3']
    """
    taken, result = set(names), dict[str, None]()
    for number, given in enumerate(names, 1):
        name = given
        if not name or name in result:
            name = f"{name}_{number}" if name else f"column{number}"
            while name in taken:
                name += "_"
        taken.add(name)
        result[name] = None
    return list(result)


class Source(ABC):
    """A table in a local file, which can be read any number of times. Columns go by position."""

    names: list[str]
    may_be_text = False  # whether a column that is expected to hold numbers can turn out not to

    def __init__(self, path: Path, options: Namespace) -> None:
        self.path, self.options = path, options

    def find(self, requests: Sequence[str], option: str) -> list[int]:
        """Look up names. A request that is no name is a list with commas."""
        parts = [part for text in requests for part in ([text] if text in self.names else text.split(","))]
        names = [part if part in self.names else part.strip() for part in parts]
        for name in names:
            if name not in self.names:
                shown = listed(self.names)
                raise ValueError(f"{option} names the column {name!r}, but the file has {shown}.")
        return [self.names.index(name) for name in dict.fromkeys(names)]

    def batches(self, label: str, columns: Sequence[int] | None = None) -> Iterator[Batch]:
        """Yield the rows, reading the next batch meanwhile. Only `columns` need be in them."""
        reader, rows = self._read(columns), 0
        with ThreadPoolExecutor(1) as thread, progress(label) as report:
            coming = thread.submit(lambda: next(reader, None))
            while (item := coming.result()) is not None:
                coming = thread.submit(lambda: next(reader, None))
                cells, done = item
                yield Batch(cells, rows)
                rows += len(cells)
                report(done)

    @abstractmethod
    def _read(self, columns: Sequence[int] | None) -> Iterator[tuple[pa.RecordBatch, float]]:
        """Yield cells, with the share of the file that has been read."""

    @abstractmethod
    def expect_numbers(self, columns: Sequence[int], required: bool) -> list[int]:
        """Prepare `numbers` for these columns, and return those that may hold any."""

    @abstractmethod
    def numbers(self, batch: Batch, columns: Sequence[int]) -> list[pa.Array]:
        """Return the columns' values, which count only where `is_numeric` is true in the end."""

    @abstractmethod
    def text(self, batch: Batch, column: int) -> pa.Array:
        """Return a column as text, with the empty string for a missing value."""

    def filled(self, batch: Batch) -> pa.Array | None:
        """Mark the rows that are not blank, if there may be any that are."""
        return None

    def ruled_out(self, column: int) -> bool:
        """Tell whether a column is already known to hold something other than numbers."""
        return False

    def is_numeric(self, column: int) -> bool:
        """Tell, after the last batch, whether an expected column held numbers."""
        return True

    def reason(self, column: int) -> str:
        """Say why a column does not count as numbers, if that is not plain."""
        return ""

    def label(self, column: int) -> str:
        """Name a column that does not count as numbers."""
        return self.names[column] + (f" ({reason})" if (reason := self.reason(column)) else "")

    @abstractmethod
    def copy(self, target: BinaryIO, edit: Editor) -> None:
        """Write the file again with some cells changed."""
