"""Gives Ctrl-C to whichever of R and Python is running. Import it before R installs its own handler."""

import ctypes
import signal
from collections.abc import Callable
from typing import Any

from robuststat.r.embedded.libr import r

_set_handler = ctypes.CDLL(None).signal
_set_handler.restype, _set_handler.argtypes = ctypes.c_void_p, [ctypes.c_int, ctypes.c_void_p]
_get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))


class _Switch:
    def __init__(self) -> None:
        signal.signal(signal.SIGINT, self._handle)
        self._python_handler = self._r_handler = _get_handler(signal.SIGINT)
        self._raising = False

    def _handle(self, number: int, frame: object) -> None:
        if self._raising:
            self._raising = False
            raise KeyboardInterrupt
        r.R_interrupts_pending = 1  # it came between the two; R will act on it

    def in_python(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call Python from R. Ctrl-C raises KeyboardInterrupt."""
        self._r_handler = _set_handler(signal.SIGINT, self._python_handler)
        try:
            self._raising = True
            return function(*arguments)
        finally:
            self._raising = False
            _set_handler(signal.SIGINT, self._r_handler)

    def in_r(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call back into R. Ctrl-C signals R's interrupt."""
        self._raising = False
        _set_handler(signal.SIGINT, self._r_handler)
        try:
            return function(*arguments)
        finally:
            _set_handler(signal.SIGINT, self._python_handler)
            self._raising = True


_SWITCH = _Switch()
in_python, in_r = _SWITCH.in_python, _SWITCH.in_r
