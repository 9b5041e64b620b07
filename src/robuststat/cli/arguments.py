"""The subcommands and their options. It imports nothing heavy, so that ``--help`` is quick."""

import io
import math
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence

from robuststat import __version__

COMMANDS = {
    "describe": "Summarise each numeric column.",
    "clean": "Copy the file with its outliers clipped or removed.",
    "compare": "Compare each arm of an experiment with the control.",
    "fit": "Fit a linear model, with standard errors and p-values.",
}
FORMATS = ("table", "csv", "json")


def _size(text: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMGT])B?", text.upper())):
        raise ArgumentTypeError(f"{text!r} is not a size such as 500MB or 2GB")
    return int(float(match[1]) * 1000 ** (1 + "KMGT".index(match[2])))


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a number of lines")
    return int(text)


def _confidence(text: str) -> float:
    level = float(text) if re.fullmatch(r"\d*\.?\d+", text) else math.nan
    if not 0 < level < 1:
        raise ArgumentTypeError(f"{text!r} is not between 0 and 1")
    return level


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise ArgumentTypeError(f"{text!r} is not 'tab' or one ASCII character other than a quote")
    return text


def _encoding(text: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), text)
    except LookupError:
        raise ArgumentTypeError(f"{text!r} is not an encoding such as utf-8, utf-16 or cp1252") from None
    return text


def _add_list(parser: ArgumentParser, *flags: str, help: str, required: bool = False) -> None:
    parser.add_argument(*flags, action="append", default=[], metavar="NAMES", help=help, required=required)


def _add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading CSV and TSV").add_argument
    add("--delimiter", type=_delimiter, metavar="CHAR", help="such as ';' or tab (default: detected)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',' (default: as the numbers show)")
    add("--encoding", type=_encoding, default="utf-8", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--skip", type=_count, metavar="N", help="the lines above the header (default: any title)")
    add("--header", choices=("yes", "no"), help="no names the columns column1, column2 and so on")
    add("--na", action="append", default=[], metavar="WORD", help="one more spelling of a missing value")


def _add_command(parser: ArgumentParser, name: str) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a CSV, TSV or Parquet file, or - for standard input")
    if name == "fit":
        add("formula", metavar="FORMULA", help="such as 'y ~ x + C(site)'; it is run as code")
        add("--weights", metavar="NAME", help="the column of relative precisions")
        add("--weight-function", metavar="NAME", help="a built-in one, such as tukey, or an installed plugin")
        errors = parser.add_mutually_exclusive_group().add_argument
        errors("--cov-type", choices=("classical", "HC3"), default="classical", help="the standard errors")
        errors("--cluster", metavar="NAME", help="the column whose keys cluster the standard errors")
    else:
        _add_list(parser, "-c", "--columns", help="the columns to use (default: all that hold numbers)")
        add(
            "--rule", choices=("impact", "mad", "winsorize", "none"), default="impact", help="default: impact"
        )
    _add_list(parser, "--by", help="the key columns, separated by commas", required=name == "compare")
    _add_list(parser, "--text", help="columns to treat as text, whatever they hold")
    if name == "compare":
        add("--control", required=True, metavar="KEY", help="the control's key; commas between several")
    if name in ("compare", "fit"):
        add("--confidence", type=_confidence, default=0.95, metavar="LEVEL", help="default: 0.95")
    add("-o", "--output", default="-", metavar="FILE", help="default: standard output")
    if name != "clean":
        add("--format", choices=FORMATS, help="default: by the output's suffix, or else table")
    add("--memory", type=_size, metavar="SIZE", help="the most data to hold (default: a quarter of memory)")
    _add_reading(parser)


def parse(arguments: Sequence[str] | None) -> Namespace:
    """Read the command line."""
    parser = ArgumentParser(prog="robuststat", description="Statistics that a few bad values cannot ruin.")
    parser.add_argument("--version", action="version", version=f"robuststat {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        _add_command(commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False), name)
    options = parser.parse_args(arguments)
    if getattr(options, "rule", None) == "none":
        options.rule = None
    return options
