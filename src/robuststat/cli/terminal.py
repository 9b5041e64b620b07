"""Messages for the person at the terminal."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from robuststat._core.progress import Progress


def printable(text: str) -> str:
    r"""Escape control characters, so that a file's text cannot steer the terminal.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def note(message: str) -> None:
    """Say something on standard error, apart from the result."""
    print(*map(printable, f"robuststat: {message}".split("\n")), sep="\n", file=sys.stderr, flush=True)


def progress(label: str) -> AbstractContextManager[Callable[[float], None]]:
    """Show the share done, but only on a terminal."""
    return Progress(label) if sys.stderr.isatty() else nullcontext(lambda _: None)
