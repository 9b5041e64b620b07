"""The clean subcommand: one pass finds the bounds, and a second copies the file."""

from argparse import Namespace
from collections import Counter
from typing import BinaryIO

import numpy as np
import pyarrow.compute as pc

from robuststat.cli.files import PARQUET_SUFFIXES, plain_suffix
from robuststat.cli.parquet import Parquet
from robuststat.cli.selection import Selection
from robuststat.cli.source import Batch, Edits, Source
from robuststat.cli.tables import KEY, joined_keys
from robuststat.cli.terminal import note
from robuststat.summary.cleaning import apply_bounds
from robuststat.summary.rules import removes, resolve


def _check_output(source: Source, options: Namespace, target: BinaryIO) -> None:
    suffix, parquet = plain_suffix(options.output), isinstance(source, Parquet)
    if suffix in (".json", ".xlsx", *((".csv", ".tsv", ".txt") if parquet else PARQUET_SUFFIXES)):
        raise ValueError(f"clean writes the format that it reads, so --output cannot be a {suffix} file.")
    if parquet and target.isatty():
        raise ValueError("clean would write Parquet to the terminal; give --output.")


def clean(source: Source, options: Namespace, target: BinaryIO) -> None:
    """Copy the source with its outliers dealt with, and say how many there were."""
    _check_output(source, options, target)
    selection, rule = Selection(source, options), resolve(options.rule)
    summary, columns = selection.summary(), selection.columns
    lower, upper = (summary[end].to_numpy().reshape(-1, len(columns)) for end in ("lower", "upper"))
    keys = summary[KEY].combine_chunks()[:: len(columns)] if selection.keys else None
    changed: Counter[int] = Counter()

    def edit(batch: Batch) -> Edits:
        groups = np.zeros(1, np.intp)
        if keys is not None:  # only a blank row has no group, and it has no values either
            groups = pc.index_in(joined_keys(source, batch, selection.keys), keys).fill_null(0).to_numpy()
        edits = {}
        for i, (j, cells) in enumerate(zip(columns, source.numbers(batch, columns), strict=True)):
            old = cells.to_numpy(zero_copy_only=False)
            new = apply_bounds(old, None, lower[groups, i], upper[groups, i], rule)
            if len(rows := np.flatnonzero((new != old) & ~np.isnan(old))):
                edits[j] = rows, new[rows].astype(np.float64)
                changed[j] += len(rows)
        return edits

    source.copy(target, edit)
    counts = ", ".join(f"{changed[j]:,} in {source.names[j]}" for j in columns if changed[j])
    note(f"{'Removed' if removes(rule) else 'Clipped'} {counts or 'nothing'}.")
