"""Reads the numbers in a column of text, and decides whether it is a column of numbers."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

MISSING = (
    "", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "<na>", r"\n", "-", "--", "\N{EN DASH}",
    "\N{EM DASH}", ".", "?", "#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#null!",
)  # fmt: skip
TRUTHS = ("false", "true")  # as pandas, R and spreadsheets write 0 and 1, in any case
CURRENCIES = "$€£¥"
SAMPLE = 500  # cells that stand for a batch, where only a share is wanted
CODE_DIGITS = 16  # from here on float64 may not hold an integer
PADDED_SHARE = 0.05  # of integers with a leading zero, from which they are codes even if their widths differ
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_OTHER = {".": ",", ",": "."}


def _grammar(mark: str) -> str:
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""  # as in India: 12,34,567
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_OTHER[mark]}{_SPACERS}]\d{{3}})+{lakhs})"
    return rf"(?i:[+-]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity))"


_NUMBER = {mark: _grammar(mark) for mark in _OTHER}
_ANY_NUMBER = "(?:{}|{})".format(*_NUMBER.values())
_UNIT = r"(?: [\pL°/]{1,4})"
# What a person would call a number, though we may not read it: 12%, 3 kg, (3.5), <0.1, 5-, ="7".
_NUMBER_LIKE = rf"""[-(<>~='"{CURRENCIES}\s]*{_ANY_NUMBER}[-)%*"{CURRENCIES}\s\x{{a0}}]*{_UNIT}?"""


def _match(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _filled(cells: pa.Array) -> pa.Array:
    return cells.filter(pc.binary_length(cells).cast(pa.bool_()))


def _spread(cells: pa.Array) -> pa.Array:
    """Return a sample of the cells that are not null."""
    cells = cells.drop_null()
    return cells.take(np.arange(0, len(cells), 1 + len(cells) // SAMPLE))


def holds(cells: pa.Array, characters: str) -> bool:
    """Tell, at the speed of memory, whether any of these ASCII characters may occur in the cells."""
    data: NDArray[np.uint8] = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return any((data == ord(character)).any() for character in characters)


def is_number(text: str) -> bool:
    """Tell whether text is a number under either decimal mark.

    >>> is_number("-1,5"), is_number("-A1")
    (True, False)
    """
    return re.fullmatch(_ANY_NUMBER, text, re.ASCII) is not None


def marks_shown(cells: pa.Array) -> set[str]:
    """Return the decimal marks that some cell can only be read with."""
    point, comma = (_match(cells, _NUMBER[mark]) for mark in ".,")
    only = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
    return {mark for mark, where in only.items() if where.true_count}


class NumberReader:
    """Reads one column, batch by batch. From its first stray cell on, the column gives no numbers.

    Parameters
    ----------
    name : str
    mark : {".", ","} or None
        The decimal mark, if the user gave it.
    missing : sequence of str
        More spellings of a missing value.
    required : bool
        Whether the user named this as a column of numbers.
    """

    def __init__(self, name: str, mark: str | None, missing: Sequence[str], required: bool) -> None:
        self.name, self.mark, self.required = name, mark, required
        self.usual_mark: str | None = None  # for a column whose own cells fit both marks
        self.trusts_points = True  # whether 1.234 is a fraction when nothing else tells
        self.is_code = False
        self.numbers, self.words = 0.0, 0.0
        self._stray = ""  # what is wrong with the first cell that is no number
        self._missing = pa.array([*MISSING, *(word.strip().lower() for word in missing)])
        self._spellings = set(missing)  # the exact ones that this column has used, or is said to
        self._currency: set[str] = set()
        self._truths: dict[int, str] = {}  # how the column spells false and true, if it holds those

    @property
    def failed(self) -> bool:
        """Whether the column is known not to hold numbers."""
        return self.is_code or bool(self._stray)

    def _tidy(self, cells: pa.Array) -> pa.Array:
        """Trim the cells, and make the missing ones null."""
        trimmed = pc.utf8_trim_whitespace(cells)
        absent = pc.is_in(pc.ascii_lower(trimmed), self._missing)
        self._spellings.update(cells.filter(absent).unique().to_pylist())
        return pc.replace_substring(pc.if_else(absent, None, trimmed), "\N{MINUS SIGN}", "-")

    def evidence(self, cells: pa.Array) -> set[str]:
        """Return the decimal marks that these cells show, if most are numbers."""
        sample = self._tidy(_spread(cells)).drop_null()
        return marks_shown(sample) if 2 * _match(sample, _ANY_NUMBER).true_count > len(sample) else set()

    def _looks_like_code(self, cells: pa.Array) -> bool:
        cells = cells.drop_null()
        if not len(cells) or pc.ascii_is_decimal(cells).false_count:
            return False
        widths, padded = pc.binary_length(cells).to_numpy(), _match(cells, r"0\d+").true_count
        enough = 1 if widths.min() == widths.max() else PADDED_SHARE * len(cells)
        return bool(widths.min() >= CODE_DIGITS or padded >= enough)

    def _read_plain(self, cells: pa.Array) -> pa.Array | None:
        """Read a batch that has no surprises, which is ten times quicker."""
        if self.mark is None and holds(cells, ".") and marks_shown(_spread(cells)) == {"."}:
            self.mark = "."
        if self.mark != "." and holds(cells, "." if self.mark else ".,"):
            return None
        if self._spellings:
            cells = pc.if_else(pc.is_in(cells, pa.array(self._spellings)), None, cells)
        if self.mark == ",":
            cells = pc.replace_substring(cells, ",", ".")
        try:
            return cells.cast(pa.float64())
        except pa.ArrowInvalid:
            return None

    def _without_currency(self, cells: pa.Array) -> pa.Array:
        for symbol in CURRENCIES:  # a second symbol stays, and so is a stray
            if self._currency <= {symbol} and pc.match_substring(cells, symbol).true_count:
                self._currency.add(symbol)
                gap = r"[\s\x{a0}]*"
                return pc.replace_substring_regex(cells, rf"^([+-]?)[{symbol}]{gap}|{gap}[{symbol}]$", r"\1")
        return cells

    def _read_truths(self, cells: pa.Array, first_row: int) -> pa.Array | None:
        """Read true and false as 1 and 0. One other word makes the whole column text."""
        codes = pc.index_in(pc.ascii_lower(cells), pa.array(TRUTHS))
        if (row := pc.index(pc.and_(codes.is_null(), cells.is_valid()), True).as_py()) >= 0:
            found = self._found(cells[row].as_py(), first_row + row)
            self._stray = f"{found}, among true and false. If that means a missing value, name it with --na."
            self.numbers = 0
            return None
        self._truths |= {TRUTHS.index(word.lower()): word for word in cells.drop_null().unique().to_pylist()}
        return codes.cast(pa.float64())

    def _read_any(self, raw: pa.Array, first_row: int) -> pa.Array | None:
        cells = self._tidy(raw)
        first = [] if self.numbers else cells.drop_null()[:1].to_pylist()
        if self._truths or (first and first[0].lower() in TRUTHS):
            return self._read_truths(cells, first_row)
        cells = self._without_currency(cells)
        if self.mark is None and holds(cells, ".,"):
            shown = marks_shown(_spread(cells)) or marks_shown(cells)
            self.mark = max(shown) if shown else self.usual_mark
            if self.mark is None and self.trusts_points and not holds(cells, ","):
                self.mark = "."
        mark = self.mark or "."
        valid = _match(cells, _NUMBER[mark])
        if self.mark is None:
            valid = pc.and_not(valid, pc.match_substring_regex(cells, "[.,]"))
        if valid.false_count:
            row = pc.index(valid, False).as_py()
            self._stray = self._explain(raw[row].as_py(), cells[row].as_py(), first_row + row)
            return None
        cells = pc.replace_substring_regex(cells, f"[{_OTHER[mark]}{_SPACERS}]", "")
        return pc.replace_substring(cells, ",", ".").cast(pa.float64())

    def _found(self, cell: str, row: int) -> str:
        return f"Column {self.name!r} has {cell[:60]!r} in data row {row + 1:,}"

    def _explain(self, raw: str, tidy: str, row: int) -> str:
        found = self._found(raw, row)
        if is_number(tidy) and self.mark is None:
            return f"{found}, whose separator may mark decimals or thousands. Give --decimal '.' or ','."
        if is_number(tidy):
            return f"{found}, but its decimal mark is {self.mark!r}. Mend the cell, or give --decimal."
        if raw.strip() == self.name:
            return f"{found}: the header is repeated. Remove that row."
        return (
            f"{found}, which is not a number. If that means a missing value, name it with --na; if the "
            "column is text, with --text; if the row belongs above the data, give --skip."
        )

    def read(self, cells: pa.Array, first_row: int) -> pa.Array:
        """Return float64 values, with null for a missing one."""
        values = None
        if not (self.numbers or self.failed or self.required):
            self.is_code = self._looks_like_code(self._tidy(_spread(_filled(cells))))
        if not self.failed:
            values = None if self._truths else self._read_plain(cells)
            values = self._read_any(cells, first_row) if values is None else values
        if values is not None:
            self.numbers += len(values) - values.null_count
            return values
        if self.required:
            raise ValueError(self._stray)
        if not self.is_code:
            self._count_words(cells)
        return pa.nulls(len(cells), pa.float64())

    def _count_words(self, cells: pa.Array) -> None:
        filled = _filled(cells)
        sample = self._tidy(_spread(filled))
        like, weight = _match(sample, _NUMBER_LIKE), len(filled) / max(len(sample), 1)
        self.numbers += weight * like.true_count
        self.words += weight * like.false_count

    def is_numeric(self) -> bool:
        """Give the verdict after the last batch. Numbers with a minority of strays raise ValueError."""
        if self._stray and self.numbers >= self.words:
            raise ValueError(self._stray)
        return not self.failed and (self.numbers > 0 or self.required)

    def write(self, value: float) -> str:
        """Spell a number as the column does; NaN is an empty cell."""
        if value in self._truths:
            return self._truths[int(value)]
        return "" if value != value else repr(value).removesuffix(".0").replace(".", self.mark or ".")
