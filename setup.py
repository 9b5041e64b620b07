"""Builds the Cython extensions, and ships the R package's sources. Everything else is in pyproject.toml."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_py import build_py

CORE = Path("src/robuststat/_core")
DEBUG = os.environ.get("ROBUSTSTAT_DEBUG") == "1"
JOBS = os.cpu_count() or 1

# No fused multiply-add, so that results do not depend on what the compiler chooses to contract.
UNIX_FLAGS = ["-fno-wrapv", "-fno-math-errno", "-ffp-contract=off", "-pthread"]
UNIX_FLAGS += ["-O1", "-g"] if DEBUG else ["-O3", "-g0"]


def extension(source: Path) -> Extension:
    """Describe the extension module of one Cython file."""
    return Extension(
        f"robuststat._core.{source.stem}",
        [source.as_posix()],
        include_dirs=[CORE.as_posix(), np.get_include()],
        depends=[header.as_posix() for header in sorted(CORE.glob("*.h"))],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
        ],
        extra_compile_args=[] if sys.platform == "win32" else UNIX_FLAGS,
        extra_link_args=[] if sys.platform == "win32" else ["-pthread"],
    )


class BuildWithR(build_py):
    """Copies r_bridge/ to where the launcher looks for it. An editable install reads it in place."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            target = Path(self.build_lib, "robuststat", "r", "package")
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree("r_bridge", target, ignore=shutil.ignore_patterns("tests", ".*"))


setup(
    cmdclass={"build_py": BuildWithR},
    ext_modules=cythonize(
        [extension(source) for source in sorted(CORE.glob("*.pyx"))],
        build_dir="build/cython-debug" if DEBUG else "build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": DEBUG,
            "initializedcheck": DEBUG,
            "wraparound": False,
            "cdivision": True,
            "cpow": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": JOBS}},
)
