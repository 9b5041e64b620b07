"""Runs R's own main loop in this process, and answers its calls.

It uses rpy2's binding of R's C interface directly. rpy2's own start-up would take the console and the signals
from R, and its objects cost more to make than a small call may take.
"""

import ctypes
import os
import signal
import sys
from pathlib import Path
from typing import Any

from robuststat.r.embedded.libr import ffi, r

_set_handler = ctypes.CDLL(None).signal
_set_handler.restype, _set_handler.argtypes = ctypes.c_void_p, [ctypes.c_int, ctypes.c_void_p]
_get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))


class _Interrupts:
    """Ctrl-C belongs to R, except while Python computes."""

    def __init__(self) -> None:
        signal.signal(signal.SIGINT, self._handle)
        self._python, self.armed = _get_handler(signal.SIGINT), False

    def _handle(self, number: int, frame: object) -> None:
        if self.armed:
            self.armed = False
            raise KeyboardInterrupt
        r.R_interrupts_pending = 1

    def guard(self, name: Any, arguments: Any) -> Any:
        """Answer one call from R. It must not raise."""
        previous, was_armed = _set_handler(signal.SIGINT, self._python), self.armed
        try:
            # Imports are not interrupted, because a half-imported NumPy cannot be imported again.
            from robuststat.r.embedded.sexp import from_r, to_r
            from robuststat.r.entry import call

            try:
                try:
                    self.armed = True
                    reply = call(from_r(name), from_r(arguments))
                finally:
                    self.armed = False
                return to_r(reply)
            except KeyboardInterrupt:
                return to_r({"interrupted": True})
        except Exception as error:
            return r.Rf_mkString(f"{type(error).__name__}: {error}".encode(errors="replace"))
        finally:
            _set_handler(signal.SIGINT, previous)
            self.armed = was_armed


def _text(path: Path) -> Any:
    return r.Rf_protect(r.Rf_mkString(os.fsencode(path)))


def run(options: list[str], sources: Path) -> None:
    """Start R with these options, attach the package in `sources`, and run. R then ends the process."""
    entry = ffi.callback("SEXP(SEXP, SEXP)", _Interrupts().guard)  # alive for as long as this frame
    program = Path(os.environ["R_HOME"], "bin", "exec", "R")
    argv = [ffi.new("char[]", os.fsencode(option)) for option in [program, *options]]
    pointers = ffi.new("char *[]", [*argv, ffi.NULL])
    sys.stdout.flush()
    r.Rf_initialize_R(len(argv), pointers)
    r.setup_Rmainloop()

    symbol = r.R_MakeExternalPtr(ffi.cast("DL_FUNC", entry), r.Rf_install(b"native symbol"), r.R_NilValue)
    r.Rf_protect(symbol)
    attach = r.Rf_protect(r.Rf_lang2(r.Rf_install(b"dget"), _text(Path(__file__).with_name("attach.R"))))
    failed = ffi.new("int *")
    r.R_tryEval(r.Rf_protect(r.Rf_lang3(attach, symbol, _text(sources))), r.R_BaseEnv, failed)
    r.Rf_unprotect(5)
    if not failed[0]:
        r.run_Rmainloop()
