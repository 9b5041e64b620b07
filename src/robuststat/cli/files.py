"""Opens the input and the output. Names are local paths: never patterns, and never addresses."""

import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from robuststat._core.files import replacing
from robuststat.cli.delimited import COMPRESSIONS, Delimited
from robuststat.cli.parquet import Parquet
from robuststat.cli.source import Source

PARQUET_SUFFIXES = (".parquet", ".pq")


def plain_suffix(name: str) -> str:
    """Return the suffix that tells the format.

    >>> plain_suffix("a.CSV.gz")
    '.csv'
    """
    path = Path(name.lower())
    return Path(path.stem).suffix if path.suffix in COMPRESSIONS else path.suffix


@contextmanager
def open_source(options: Namespace) -> Iterator[Source]:
    """Open FILE. A pipe is first copied to a temporary file, since its start is read more than once."""
    path = Path(options.file).absolute()
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if options.file == "-" else stack.enter_context(path.open("rb"))
        except OSError as error:
            raise OSError(f"Cannot read {options.file!r}: {error.strerror}.") from None
        if options.file == "-" or not path.is_file():
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input")
            with path.open("wb") as copy:
                shutil.copyfileobj(file, copy)
            file = stack.enter_context(path.open("rb"))
        is_parquet = file.read(5) == b"PAR1\x15" or plain_suffix(options.file) in PARQUET_SUFFIXES
        yield (Parquet if is_parquet else Delimited)(path, options)


@contextmanager
def open_output(name: str) -> Iterator[BinaryIO]:
    """Open standard output, a device or a pipe, or else a file that appears only once it is whole."""
    path = Path(name)
    with ExitStack() as stack:
        if name == "-":
            file = sys.stdout.buffer
        elif path.is_char_device() or path.is_fifo():
            file = stack.enter_context(path.open("wb"))
        else:
            file = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
        if compression := COMPRESSIONS.get(path.suffix.lower()):
            file = stack.enter_context(pa.CompressedOutputStream(file, compression))
        yield file
