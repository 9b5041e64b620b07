"""Connects each subcommand with the library."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

import robuststat as rs
from robuststat._core.text import listed
from robuststat.cli.cleaning import clean
from robuststat.cli.files import open_output, open_source
from robuststat.cli.fitting import fit
from robuststat.cli.results import Columns, choose_format, render, with_keys
from robuststat.cli.selection import Selection
from robuststat.cli.source import Source
from robuststat.cli.tables import KEY, KEY_SEPARATOR
from robuststat.cli.terminal import note
from robuststat.summary.comparison import STRAY_COUNT


def _labelled(result: pa.Table, selection: Selection) -> Columns:
    columns, names = result.to_pydict(), selection.source.names
    columns["column"] = [names[int(j)] for j in columns["column"]]
    return with_keys(columns, [names[j] for j in selection.keys])


def _shown(arms: Iterable[str]) -> str:
    return listed([arm.replace(KEY_SEPARATOR, ",") for arm in sorted(arms)], 10)


def describe(source: Source, options: Namespace) -> Columns:
    """Return a row for each group and column."""
    selection = Selection(source, options)
    return _labelled(selection.summary(), selection)


def compare(source: Source, options: Namespace) -> Columns:
    """Return a row for each column and each arm but the control."""
    selection = Selection(source, options)
    table = selection.table()
    control = KEY_SEPARATOR.join(options.control.split(",", len(selection.keys) - 1))
    rows = {arm["values"]: arm["counts"] for arm in pc.value_counts(table[KEY]).to_pylist()}
    if control not in rows:
        raise ValueError(f"--control {options.control!r} is not one of the arms: {_shown(rows)}.")
    if strays := [arm for arm, count in rows.items() if count < STRAY_COUNT <= rows[control]]:
        note(f"warning: These arms have under {STRAY_COUNT} rows, and may be misspelt: {_shown(strays)}.")
    result = rs.compare(table, by=KEY, control=control, rule=options.rule)
    note(f"Against {options.control!r}, with {100 * options.confidence:g}% intervals.")
    return _labelled(result.to_frame(options.confidence), selection)


def run(options: Namespace) -> None:
    """Do what the command line asks. The output is opened first, so that a bad name fails at once."""
    if "jemalloc" in pa.supported_memory_backends():  # the default pool spends longer in the kernel
        pa.set_memory_pool(pa.jemalloc_memory_pool())
    if options.command == "clean":
        with open_output(options.output) as target, open_source(options) as source:
            clean(source, options, target)
        return
    form = choose_format(options)
    paths = [Path(name) for name in (options.file, options.output) if name != "-"]
    if len(paths) == 2 and all(map(Path.is_file, paths)) and paths[0].samefile(paths[1]):
        raise ValueError("--output is the input file, whose data the result would replace.")
    command = {"describe": describe, "compare": compare, "fit": fit}[options.command]
    with open_output(options.output) as target, open_source(options) as source:
        target.write(render(command(source, options), form))
