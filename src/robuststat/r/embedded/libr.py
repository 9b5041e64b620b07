"""Loads R's library through rpy2. NumPy must come later, because conda's R needs its own C++ library."""

import ctypes
import os
from pathlib import Path
from typing import Any

# On import rpy2 runs Rscript to read one variable. These keep that quick, and the user's profile out of it.
_WHILE_IMPORTING = {
    "RPY2_CFFI_MODE": "ABI",
    "R_DEFAULT_PACKAGES": "NULL",
    "R_ENABLE_JIT": "0",
    "R_PROFILE": os.devnull,
    "R_PROFILE_USER": os.devnull,
}


def _load() -> Any:
    # Loaded globally and by path, these serve R's packages although LD_LIBRARY_PATH was set too late.
    folder = Path(os.environ["R_HOME"], "lib")
    for name in ("libRblas", "libR", "libRlapack"):
        paths = [path for suffix in (".so", ".dylib") if (path := folder / (name + suffix)).exists()]
        if paths:
            try:
                ctypes.CDLL(str(paths[0]), ctypes.RTLD_GLOBAL if name == "libR" else ctypes.RTLD_LOCAL)
            except OSError as error:
                raise ImportError(f"R's library cannot be loaded: {error}") from error
        elif name == "libR":
            raise ImportError(f"{folder} has no shared libR; use an R that was built with --enable-R-shlib.")
    before = dict(os.environ)
    os.environ.update(_WHILE_IMPORTING)
    try:
        from rpy2.rinterface_lib import openrlib
    except (ImportError, AttributeError) as error:
        raise ImportError(
            f'rpy2 cannot be loaded ({error}). Run: RPY2_CFFI_MODE=ABI pip install "robuststat[r]"'
        ) from error
    finally:
        os.environ.clear()
        os.environ.update(before)
    return openrlib


_openrlib = _load()
ffi, r = _openrlib.ffi, _openrlib.rlib
