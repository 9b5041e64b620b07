"""The line that ``progress=True`` keeps on standard error."""

import sys
from typing import Self


class Progress:
    """Shows the share of a job that is done. Call it with a number from 0 to 1."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._percent = -1

    def __call__(self, done: float) -> None:
        percent = int(100 * done)
        if percent > self._percent:
            self._percent = percent
            print(f"\r{self._label}: {percent:3d}%", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        self(0)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self(1)
        print(file=sys.stderr, flush=True)
