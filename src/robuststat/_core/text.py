"""Plain text for results and messages."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

MAX_ROWS = 20


def shown_rows(total: int) -> list[int]:
    """Choose the rows to print: all of a short table, and both ends of a long one."""
    edge = MAX_ROWS // 4
    return list(range(total)) if total <= MAX_ROWS else [*range(edge), *range(total - edge, total)]


def listed(values: Sequence[Any], most: int = 30) -> str:
    """Quote the first few of the choices that a user has.

    >>> print(listed(["a", "b", "c"], 2))
    'a', 'b', ...
    """
    return ", ".join(map(repr, values[:most])) + ", ..." * (len(values) > most)


def format_number(value: Any) -> str:
    """Give four significant digits, and every digit before the point up to 1e15."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.integer) or 1000 <= abs(value) < 1e15:
        return f"{value:.0f}"
    return f"{value:.4g}"


def text_table(names: Sequence[str], columns: Mapping[str, Any], total: int | None = None) -> str:
    """Lay out columns beside their row names. If there are `total` rows in all, mark the gap."""
    cells = [[title, *map(format_number, values)] for title, values in columns.items()]
    cells = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    if any(names):
        cells.insert(0, [name.ljust(max(map(len, names))) for name in ["", *names]])
    lines = ["  ".join(row).rstrip() for row in zip(*cells, strict=True)]
    if total is not None and total > len(names):
        lines.insert(1 + len(names) // 2, "...")
    return "\n".join(lines)
