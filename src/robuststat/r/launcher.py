"""``robuststat-r``: Rscript, with the R package attached and nothing installed on the R side."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from robuststat import __version__

USAGE = """\
Usage: robuststat-r [options] script.R [arguments]
       robuststat-r [options] -e expression [-e expression ...] [arguments]

Runs R code as Rscript does, with library(robuststat) attached. Options are those of Rscript.
R is the one that R_HOME names, or else the one on the PATH."""


class LaunchError(Exception):
    """R cannot be started. The message gives the remedy."""


def r_arguments(arguments: list[str]) -> list[str]:
    """Translate Rscript's arguments into those of R itself.

    Examples
    --------
    >>> r_arguments(["--vanilla", "my script.R", "-e", "1"])
    ['--no-echo', '--no-restore', '--vanilla', '--file=my~+~script.R', '--args', '-e', '1']
    """
    options, rest = ["--no-echo", "--no-restore"], list(arguments)
    while rest and (rest[0] == "-e" or rest[0].startswith("--")):
        option = rest.pop(0)
        if option == "--args":
            break
        if option == "-e":
            if not rest:
                raise LaunchError("-e must be followed by an expression.")
            options += ["-e", _escaped(rest.pop(0)).replace("\n", "~n~")]
        else:
            options.append(option)
    if "-e" not in options:
        if not rest:
            raise LaunchError(f"The script is missing.\n\n{USAGE}")
        options.append(f"--file={_escaped(rest.pop(0))}")
    return [*options, "--args", *rest] if rest else options


def _escaped(text: str) -> str:
    return text.replace(" ", "~+~")  # as R's own shell script does


def package_sources() -> Path:
    """Return the folder of the R package: inside an installed wheel, or else in the checkout."""
    here = Path(__file__).parent
    return here / "package" if (here / "package").is_dir() else here.parents[2] / "r_bridge"


def _r_environment() -> dict[str, str]:
    """Return the variables that R sets for a front end, R_HOME among them."""
    home = os.environ.get("R_HOME")
    program = shutil.which("R", path=Path(home, "bin") if home else None)
    if program is None:
        where = f"in R_HOME, {home}" if home else "on the PATH"
        raise LaunchError(f"R was not found {where}. Install R, or set R_HOME to what `R RHOME` prints.")
    done = subprocess.run(
        [program, "CMD", "env", "-0"], capture_output=True, stdin=subprocess.DEVNULL, check=False
    )
    if done.returncode:
        raise LaunchError(f"{program} does not run: {os.fsdecode(done.stderr).strip()}")
    output = os.fsdecode(done.stdout).removeprefix("WARNING: ignoring environment value of R_HOME\n")
    found = dict(entry.partition("=")[::2] for entry in output.split("\0") if entry)
    # R reads the others from its Renviron files, in an order that the user's own may rely on.
    wanted = ("R_HOME", "R_SHARE_DIR", "R_INCLUDE_DIR", "R_DOC_DIR", "R_ARCH", "LD_LIBRARY_PATH")
    return {name: found[name] for name in wanted if name in found}


def main() -> int:
    """Run a script. Once R has started, it ends the process itself."""
    arguments = sys.argv[1:]
    if arguments[:1] in (["--help"], ["-h"], ["--version"]):
        print(f"robuststat-r {__version__}" if arguments[0] == "--version" else USAGE)
        return 0
    try:
        options = r_arguments(arguments)
        os.environ.update(_r_environment())
        for option in options[: [*options, "--args"].index("--args")]:
            if option.startswith("--default-packages="):
                os.environ["R_DEFAULT_PACKAGES"] = option.partition("=")[2]
                options.remove(option)
        from robuststat.r.embedded import session

        session.run(options, package_sources())
    except (LaunchError, ImportError) as error:
        print(f"robuststat-r: {error}", file=sys.stderr)
    return 1
