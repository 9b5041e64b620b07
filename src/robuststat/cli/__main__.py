"""Runs a subcommand, and turns the way it ended into a message and an exit status."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import NoReturn

from robuststat._core.caller import with_notes
from robuststat.cli.arguments import parse
from robuststat.cli.terminal import note

FAILED, INTERRUPTED, BROKEN_PIPE = 1, 130, 141  # the last two as a shell reports SIGINT and SIGPIPE


def main(arguments: Sequence[str] | None = None) -> int:
    """Return the exit status. Wrong usage raises ``SystemExit(2)``."""
    try:
        options = parse(arguments)
        if missing := [name for name in ("pyarrow", "duckdb") if find_spec(name) is None]:
            note(f"error: The command needs {' and '.join(missing)}: pip install 'robuststat[cli]'")
            return FAILED
        from robuststat.cli.commands import run  # slow to import, and --help needs none of it

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return BROKEN_PIPE
    except (ValueError, TypeError, OSError, MemoryError) as error:
        note(f"error: {with_notes(error) or 'Out of memory; lower --memory.'}")
        return FAILED
    return 0


def script() -> NoReturn:
    """Run as a program."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that temporary files go
    try:
        status = main()
    except SystemExit as stop:
        status = int(stop.code or 0)
    with suppress(OSError):
        sys.stdout.flush()
    if status == INTERRUPTED and os.name == "posix":  # a shell's loop stops only for a death by the signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    os._exit(status)  # Arrow's threads may still be reading ahead, and can abort an interpreter's shutdown


if __name__ == "__main__":
    script()
