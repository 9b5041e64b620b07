"""Writes a table of results as text, CSV or JSON."""

import csv
import io
import json
import math
from argparse import Namespace
from collections.abc import Sequence
from typing import Any, TypeAlias

from robuststat._core.text import format_number
from robuststat.cli.cells import is_number
from robuststat.cli.files import PARQUET_SUFFIXES, plain_suffix
from robuststat.cli.tables import KEY, KEY_SEPARATOR
from robuststat.cli.terminal import printable

Columns: TypeAlias = dict[str, list[Any]]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def _rank(key: str) -> tuple[int, float, str]:
    """Order numbers by value, then text, then the missing key."""
    try:
        return (0, float(key), key) if is_number(key) else (1 if key else 2, 0, key)
    except ValueError:
        return 1, 0, key


def with_keys(columns: Columns, names: Sequence[str]) -> Columns:
    """Give each key its own column again, and sort the rows by them."""
    if not names:
        return columns
    keys = [key.split(KEY_SEPARATOR, len(names) - 1) for key in columns[KEY]]
    order = sorted(range(len(keys)), key=lambda i: list(map(_rank, keys[i])))
    figures = {name: [values[i] for i in order] for name, values in columns.items() if name != KEY}
    result = {}
    for j, name in enumerate(names):
        title = name
        while title in figures or (title != name and title in names):
            title += "_key"
        result[title] = [keys[i][j] or None for i in order]
    return result | figures


def _table(columns: Columns) -> str:
    laid_out = []
    for title, values in columns.items():
        if title == "approximate" and not any(values):
            continue
        shown = (str(v).lower() if isinstance(v, bool) else "" if v is None else v for v in values)
        cells = [printable(format_number(value)) for value in (title, *shown)]
        pad, width = str.ljust if any(isinstance(v, str) for v in values) else str.rjust, max(map(len, cells))
        laid_out.append([pad(cell, width) for cell in cells])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*laid_out, strict=True))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) and not is_number(value):
        return f"'{value}"  # or a spreadsheet would run it
    return str(value).lower() if isinstance(value, bool) else value if value == value else None


def _csv(columns: Columns) -> str:
    text = io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    # Text is always quoted, so that a spreadsheet which splits at semicolons cannot find a formula inside it.
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def _json(columns: Columns) -> str:
    valid = [
        [None if isinstance(v, float) and not math.isfinite(v) else v for v in c] for c in columns.values()
    ]
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*valid, strict=True))
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False, allow_nan=False) for row in rows) + "\n]\n"


def choose_format(options: Namespace) -> str:
    """Return --format, or else what the output's name implies."""
    suffix = plain_suffix(options.output)
    if not options.format and suffix in (*PARQUET_SUFFIXES, ".tsv", ".xlsx"):
        raise ValueError(f"--output cannot be a {suffix} file: results are a table, CSV or JSON.")
    return str(options.format or {".csv": "csv", ".json": "json"}.get(suffix, "table"))


def render(columns: Columns, form: str) -> bytes:
    """Return the result in UTF-8."""
    return {"table": _table, "csv": _csv, "json": _json}[form](columns).encode()
