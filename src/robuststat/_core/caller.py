"""Gets warnings and errors to the user: at their own line, or without a traceback."""

import sys
import warnings
from pathlib import Path


def warn(message: str, category: type[Warning]) -> None:
    """Warn, pointing at the first caller outside this package."""
    package, frame, level = str(Path(__file__).parents[1]), sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def with_notes(error: BaseException) -> str:
    """Return an error's message and its notes, for a caller who sees no traceback."""
    return "\n".join([str(error), *getattr(error, "__notes__", ())])
