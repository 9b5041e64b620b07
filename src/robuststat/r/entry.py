"""The one function that R calls, over either transport. Nothing is raised: every outcome is data."""

import re
import sys
import warnings
from typing import Any

import numpy as np

from robuststat import __version__
from robuststat._core.caller import with_notes
from robuststat.r.arguments import CallbackError, evaluate
from robuststat.r.results import export

VERSION = __version__  # the R package checks it against its own
_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
_POSITION = re.compile(r"(?:(?<=first at row )|(?<=in column ))\d+")


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Evaluate one of the package's names, as `robuststat.r.arguments.evaluate` describes.

    Returns
    -------
    dict
        "value", or else "error" or "interrupted", or neither if an R function failed; and any "warnings".
        An error or a warning has a "message", and the names of its "classes", the most specific first.

    Examples
    --------
    >>> call("mean", {"x": [1, 2, 3, 4, 100]})
    {'value': 2.8}
    >>> call("mean", {"x": [1], "rule": "mid"})["error"]["classes"]
    ['ValueError']
    """
    reply: dict[str, Any] = {}
    try:
        # R's NA is a signalling NaN, at which NumPy would warn of an invalid value.
        with warnings.catch_warnings(record=True) as caught, np.errstate(invalid="ignore"):
            warnings.simplefilter("always")
            try:
                reply["value"] = export(evaluate(name, arguments))
            except CallbackError:
                pass  # R holds the condition
            except (Exception, SystemExit) as error:
                reply["error"] = _condition(error)
        if shown := [_condition(w.message) for w in caught if not issubclass(w.category, _FOR_DEVELOPERS)]:
            reply["warnings"] = tuple({warning["message"]: warning for warning in shown}.values())
        for stream in (sys.stdout, sys.stderr):  # R ends the process without Python's clean-up
            if stream is not None and not stream.closed:
                stream.flush()
    except KeyboardInterrupt:
        return {"interrupted": True}
    return reply


def _condition(problem: Any) -> dict[str, Any]:
    general = (object, BaseException, Exception, Warning)
    message = with_notes(problem).encode(errors="replace").decode().replace("\0", "")
    message = message or type(problem).__name__
    return {
        "message": _POSITION.sub(lambda found: str(int(found[0]) + 1), message),  # R counts from 1
        "classes": [kind.__name__ for kind in type(problem).__mro__ if kind not in general] or ["Exception"],
    }
