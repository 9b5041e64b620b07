"""Runs R's own main loop in this process, and answers its calls.

It uses rpy2's binding of R's C interface directly. rpy2's own start-up would take the console and the signals
from R, and its objects cost more to make than a small call may take.
"""

import os
import sys
from pathlib import Path
from typing import Any

from robuststat.r.embedded.interrupts import in_python
from robuststat.r.embedded.libr import ffi, r


def _answer(name: Any, arguments: Any) -> Any:
    """Answer one call from R. It must not raise, so a failure of the transport itself is a string."""
    try:
        # Ctrl-C waits for these imports, because a half-imported NumPy cannot be imported again.
        from robuststat.r.embedded.sexp import from_r, to_r
        from robuststat.r.entry import call

        try:
            reply = in_python(call, from_r(name), from_r(arguments))
        except KeyboardInterrupt:
            reply = {"interrupted": True}
        return to_r(reply)
    except Exception as error:
        return r.Rf_mkString(f"{type(error).__name__}: {error}".encode(errors="replace"))


def _text(path: Path) -> Any:
    return r.Rf_protect(r.Rf_mkString(os.fsencode(path)))


def run(options: list[str], sources: Path) -> None:
    """Start R with these options, attach the package in `sources`, and run. R then ends the process."""
    entry = ffi.callback("SEXP(SEXP, SEXP)", _answer)  # alive for as long as this frame
    program = Path(os.environ["R_HOME"], "bin", "exec", "R")
    argv = [ffi.new("char[]", os.fsencode(option)) for option in [str(program), *options]]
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
