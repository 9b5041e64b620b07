"""Reads and copies CSV and TSV files. Arrow splits them into cells of text, and guesses no types."""

import codecs
import csv
import io
import re
import tempfile
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from robuststat.cli.cells import NumberReader, holds, is_number
from robuststat.cli.source import Batch, Editor, Source, distinct_names
from robuststat.cli.terminal import note

BLOCK_BYTES = 1 << 22  # of a batch, and so of the longest row
HEAD_CHARACTERS = 1 << 16  # in which the delimiter and the header are looked for
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_BOM = "\N{ZERO WIDTH NO-BREAK SPACE}"
_LINE_BREAK = r"\r\n|\r|\n"
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def _sniff_delimiter(lines: Sequence[str]) -> str:
    """Ask DuckDB, which sees only a sample in a file of ours, and may load no extension."""
    sealed = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}
    query = """SELECT Delimiter FROM sniff_csv(?, quote='"', escape='"', comment='', header=false,
        all_varchar=true, ignore_errors=true, strict_mode=false)"""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=dict(sealed)) as database:
        sample = Path(folder, "sample.csv")
        sample.write_text("".join(line.rstrip("\r\n") + "\n" for line in lines), "utf-8")
        try:
            return str(database.execute(query, [str(sample)]).fetchall()[0][0])
        except duckdb.Error:
            raise ValueError("The file's delimiter is not clear; give --delimiter.") from None


class Delimited(Source):
    """A text file with a row on each line. Blank lines are rows too, so that a copy can keep them."""

    may_be_text = True

    def __init__(self, path: Path, options: Namespace) -> None:
        super().__init__(path, options)
        self._compression = COMPRESSIONS.get(Path(options.file).suffix.lower())
        self._readers: dict[int, NumberReader] = {}
        self._quotes_checked = False
        self._spaces: set[int] = set()  # the places among the rows of lines of spaces, which Arrow skips
        csv.field_size_limit(BLOCK_BYTES)
        self._above = options.skip or 0  # the lines above the data
        with self._open_text() as file:
            first = [line.removeprefix(_BOM) for line in islice(file, self._above, self._above + 1)]
            head = first + file.readlines(HEAD_CHARACTERS)
        if not any(line.strip() for line in head):
            raise ValueError("The file is empty" + (" after the lines of --skip." if options.skip else "."))
        if any("\0" in line for line in head):
            raise ValueError("The file is not CSV, TSV or Parquet, or needs an --encoding such as utf-16-le.")
        self._delimiter = options.delimiter or _sniff_delimiter(head)
        self._read_header(head)

    @contextmanager
    def _open_text(self) -> Iterator[TextIO]:
        with pa.OSFile(bytes(self.path)) as raw, pa.input_stream(raw, self._compression) as stream:
            try:
                yield io.TextIOWrapper(stream, self.options.encoding, newline="")
            except UnicodeError:
                raise self._encoding_error() from None

    def _encoding_error(self) -> ValueError:
        return ValueError(
            f"The file is not CSV or TSV in {self.options.encoding}, nor Parquet. If it is text, give its "
            "--encoding, such as cp1252 or utf-16. Save a workbook as CSV."
        )

    def _read_header(self, head: Sequence[str]) -> None:
        """Take the first row that is no title. A title has nothing beyond its first cell."""
        reader = csv.reader(head, delimiter=self._delimiter)
        rows = [([cell.strip() for cell in row], reader.line_num) for row in reader]
        place = 0
        if self.options.skip is None:
            wide = [
                i for i, (row, _) in enumerate(rows) if any(row[1:]) and not row[0].startswith(("# ", "##"))
            ]
            filled = [i for i, (row, _) in enumerate(rows) if any(row)]
            one_column = not wide or any(rows[i][0] and is_number(rows[i][0][0]) for i in range(wide[0]))
            place = (filled or [0])[0] if one_column else wide[0]
            if titles := [row[0] for row, _ in rows[:place] if any(row)]:
                note(f"Skipped {place} line(s) above the header, starting with {titles[0][:60]!r}.")
        names, end = rows[place]
        start = rows[place - 1][1] if place else 0
        numbers = [name for name in names if is_number(name)]
        if not self.options.delimiter:
            self._refuse_rival(head[start:], len(names))
        if self.options.header is None and numbers:
            raise ValueError(
                f"Line {self._above + start + 1} should name the columns, but has the number {numbers[0]}. "
                "Give --header yes if it does, --header no if it is data, or --skip if it is a title."
            )
        if not names:
            raise ValueError(f"Line {self._above + 1}, the first after --skip, is blank.")
        self.names = distinct_names([""] * len(names) if self.options.header == "no" else names)
        self._above += start if self.options.header == "no" else end

    def _refuse_rival(self, lines: Sequence[str], width: int) -> None:
        """Refuse a guess that would cut decimal commas in two, as under the header ``Mass, kg;Height``."""
        for rival in ",;\t" if width == 1 else ";\t" if self._delimiter == "," else "":
            widths = {len(row) for row in csv.reader(lines, delimiter=rival) if row}
            if len(widths) == 1 and widths != {1}:
                raise ValueError(
                    f"The file's delimiter is not clear, and may be {rival!r}; give --delimiter."
                )

    def _check_rows(self) -> None:
        """Raise at the first row with a stray quote, which Arrow lets swallow rows, or of another width."""
        with self._open_text() as file:
            lines = (line.removeprefix(_BOM) for line in islice(file, self._above, None))
            reader, line = csv.reader(lines, delimiter=self._delimiter, strict=True), self._above + 1
            try:
                for row in reader:
                    if len(row) != len(self.names) and "".join(row).strip():
                        raise ValueError(
                            f"Line {line:,} has {len(row)} cell(s), but the header has {len(self.names)}: "
                            f"{self._delimiter.join(row)[:80]!r}. Mend or remove that line, or give --skip "
                            f"for a title, or --delimiter if it is not {self._delimiter!r}."
                        )
                    line = self._above + reader.line_num + 1
            except csv.Error as error:
                raise ValueError(
                    f"The row at line {line:,} has a quote that is not closed ({error})."
                ) from None
        self._quotes_checked = True

    def _judge_ragged(self, row: pyarrow.csv.InvalidRow) -> str:
        if row.text.replace(self._delimiter, "").strip():
            return "error"
        self._spaces.add(row.number - self._above - 1)
        return "skip"

    def _read(self, columns: Sequence[int] | None) -> Iterator[tuple[pa.RecordBatch, float]]:
        reading = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=BLOCK_BYTES,
            skip_rows=self._above,
            column_names=self.names,
            encoding=self.options.encoding,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=self._judge_ragged,
        )
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string()))
        raw, size, last = pa.OSFile(bytes(self.path)), self.path.stat().st_size, None
        try:
            for cells in pyarrow.csv.open_csv(
                pa.input_stream(raw, self._compression), reading, parsing, as_text
            ):
                if not self._quotes_checked and any(holds(column, "\r\n") for column in cells.columns):
                    self._check_rows()
                last = cells if len(cells) else last
                yield cells, 1 if raw.closed else raw.tell() / size
        except UnicodeError:
            raise self._encoding_error() from None
        except pa.ArrowInvalid as error:
            self._check_rows()
            if last is None and ("Empty CSV" in str(error) or "Could not skip" in str(error)):
                return
            raise ValueError(f"The file cannot be read; is a row longer than 4 MB? {error}") from None
        if last is not None:
            self._refuse_total(last)

    def _refuse_total(self, last: pa.RecordBatch) -> None:
        labels = [cell.strip() for cell in last.column(0)[-5:].to_pylist() if cell.strip()]
        if labels and _TOTAL.fullmatch(labels[-1]) and pc.equal(last.column(0), labels[-1]).true_count == 1:
            raise ValueError(
                f"The last row is labelled {labels[-1]!r}, and a total would be counted as data. Remove "
                "that row, or move it up if it is data."
            )

    def expect_numbers(self, columns: Sequence[int], required: bool) -> list[int]:
        for j in columns:
            self._readers[j] = NumberReader(self.names[j], self.options.decimal, self.options.na, required)
        return list(columns)

    def _share_marks(self, cells: pa.RecordBatch) -> None:
        """Let a column whose numbers all look like 1,234 go by the file's other columns."""
        probe = NumberReader("", None, self.options.na, False)
        shown = set().union(*map(probe.evidence, cells.columns))
        for reader in self._readers.values():  # between commas, a quoted "1,2" may be just a list
            reader.usual_mark = min(shown) if len(shown) == 1 and shown != {self._delimiter} else None
            reader.trusts_points = self._delimiter != ";" and "," not in shown

    def numbers(self, batch: Batch, columns: Sequence[int]) -> list[pa.Array]:
        if not batch.first_row:
            self._share_marks(batch.cells)
        return [self._readers[j].read(batch.cells.column(j), batch.first_row) for j in columns]

    def text(self, batch: Batch, column: int) -> pa.Array:
        cells = pc.utf8_trim_whitespace(batch.cells.column(column))
        return pc.if_else(pc.is_in(cells, pa.array(self.options.na)), "", cells) if self.options.na else cells

    def filled(self, batch: Batch) -> pa.Array | None:
        marks = None
        for cells in batch.cells.columns if len(self.names) > 1 else []:
            own = pc.binary_length(cells).cast(pa.bool_())
            marks = own if marks is None else pc.or_(marks, own)
            if not marks.false_count:
                return None
        return marks

    def ruled_out(self, column: int) -> bool:
        return self._readers[column].failed

    def is_numeric(self, column: int) -> bool:
        return self._readers[column].is_numeric()

    def reason(self, column: int) -> str:
        reader = self._readers.get(column)
        if reader and reader.is_code:
            return "codes"
        return "more words than numbers" if reader and reader.numbers else ""

    def _line_starts(self, batch: Batch, gaps: NDArray[np.intp]) -> list[int]:
        """Return each row's first line within a batch, and then the batch's number of lines."""
        size = len(batch.cells)
        starts = np.arange(size + 1)
        for cells in batch.cells.columns:
            if holds(cells, "\r\n"):
                starts[1:] += pc.count_substring_regex(cells, _LINE_BREAK).to_numpy().cumsum()
        own = gaps[(gaps >= batch.first_row) & (gaps < batch.first_row + size)] - batch.first_row
        return list((starts + np.bincount(own, minlength=size + 1).cumsum()).tolist())

    def _rewritten(self, row: str, changes: dict[int, str], cell: re.Pattern[str]) -> str:
        """Replace some cells in the text of a row, and keep every other character."""
        parts, start = [], int(row.startswith(_BOM))
        kept = 0
        for j in range(max(changes) + 1):
            match = cell.match(row, start)
            assert match is not None
            if (new := changes.get(j)) is not None:
                quoted = match[0].startswith('"') or self._delimiter in new or not (new or self.names[1:])
                parts += [row[kept:start], f'"{new}"' if quoted else new]
                kept = match.end()
            start = match.end() + 1
        return "".join([*parts, row[kept:]])

    def copy(self, target: BinaryIO, edit: Editor) -> None:
        cell = re.compile(rf'(?:"[^"]*(?:""[^"]*)*")?[^{re.escape(self._delimiter)}\r\n]*')
        encoder = codecs.getincrementalencoder(self.options.encoding)()
        gaps = np.array(sorted(self._spaces), np.intp) - np.arange(len(self._spaces))  # the row after each
        with self._open_text() as file:
            target.write(encoder.encode("".join(islice(file, self._above))))
            for batch in self.batches("Writing"):
                changes: dict[int, dict[int, str]] = defaultdict(dict)
                for j, (rows, new) in edit(batch).items():
                    for row, value in zip(rows.tolist(), new.tolist(), strict=True):
                        changes[row][j] = self._readers[j].write(value)
                starts = self._line_starts(batch, gaps)
                lines = list(islice(file, starts[-1]))
                for row, texts in changes.items():
                    first, end = starts[row : row + 2]
                    text = self._rewritten("".join(lines[first:end]), texts, cell)
                    lines[first:end] = [text] + [""] * (end - first - 1)
                target.write(encoder.encode("".join(lines)))
            if (rest := file.read()).replace(self._delimiter, "").strip():
                raise ValueError("The file changed while it was being read.")
            target.write(encoder.encode(rest, final=True))
