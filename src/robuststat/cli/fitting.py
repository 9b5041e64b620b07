"""The fit subcommand: `lm` on the columns that a formula names, for the whole file or for each group."""

import re
import warnings
from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import robuststat as rs
from robuststat.cli.results import Columns, with_keys
from robuststat.cli.source import Batch, Source
from robuststat.cli.tables import KEY, KEY_SEPARATOR, data_rows, gather, joined_keys
from robuststat.cli.terminal import note, progress
from robuststat.summary.keys import find_groups


def _named_in(formula: str, source: Source, others: set[int]) -> list[int]:
    """Return the columns that a formula may use. A lone dot stands for all but the `others`."""
    quoted = re.findall(r"`([^`]*)`", formula)
    source.find(quoted, "The formula")
    rest = re.sub(r"`[^`]*`", " ", formula)
    words = {*quoted, *re.findall(r"[\w.]+", rest), *re.findall(r"\w+", rest)}
    words.update(re.findall(r"""Q\(\s*["'](.*?)["']\s*\)""", rest))
    return [j for j, name in enumerate(source.names) if name in words or ("." in words and j not in others)]


def _read(source: Source, options: Namespace, keys: list[int]) -> tuple[pa.Table, pa.Table]:
    """Return the formula's variables, and beside them the keys, weights and clusters."""
    weights = source.find([options.weights] if options.weights else [], "--weights")
    clusters = source.find([options.cluster] if options.cluster else [], "--cluster")
    if len(weights) > 1:
        raise ValueError(f"--weights must name one column, got {options.weights!r}.")
    text = source.find(options.text, "--text")
    used = _named_in(options.formula, source, {*keys, *weights, *clusters})
    if not used:
        raise ValueError(f"The formula names none of the file's columns: {', '.join(source.names[:30])}.")
    factors = {name.strip("` ") for name in re.findall(r"\bC\((`[^`]*`|[^,()]*)[,)]", options.formula)}
    maybe = source.expect_numbers([j for j in used if j not in text + weights], required=False)
    numeric = maybe + source.expect_numbers(weights, required=True)

    def convert(batch: Batch) -> dict[str, pa.Array]:
        found = dict(zip(map(str, numeric), source.numbers(batch, numeric), strict=True))
        found |= {f"text{j}": source.text(batch, j) for j in used if j not in numeric or source.may_be_text}
        roles = {KEY: keys, "clusters": clusters}
        return found | {role: joined_keys(source, batch, own) for role, own in roles.items() if own}

    def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.if_else(pc.equal(cells, ""), None, cells)

    table = gather(data_rows(source, sorted({*used, *keys, *weights, *clusters}), convert), options)
    variables = {}
    for j in used:
        name = source.names[j]
        is_text = j not in numeric or (name in factors and source.ruled_out(j)) or not source.is_numeric(j)
        variables[name] = as_text(table[f"text{j}"]) if is_text else _whole(table[str(j)], name in factors)
        if is_text and name not in factors and source.reason(j):
            note(f"Fitted as a factor: {source.label(j)}.")
    extras = {KEY: table[KEY]} if keys else {}
    extras |= {"weights": table[str(weights[0])]} if weights else {}
    extras |= {"groups": as_text(table["clusters"])} if clusters else {}
    return pa.table(variables), pa.table(extras)


def _whole(values: pa.ChunkedArray, is_factor: bool) -> pa.ChunkedArray:
    """Let a factor's levels be called 1 and 2, not 1.0 and 2.0."""
    try:
        return values.cast(pa.int64()) if is_factor else values
    except pa.ArrowInvalid:
        return values


def _fit(variables: pa.Table, extras: pa.Table, options: Namespace) -> tuple[Columns, Counter[str]]:
    given: dict[str, Any] = {name: extras[name] for name in extras.column_names if name != KEY}
    given |= {"weight_function": options.weight_function} if options.weight_function else {}
    cov_type = "cluster" if options.cluster else options.cov_type
    fit = rs.lm(options.formula, variables, cov_type=cov_type, context={}, **given)
    columns = fit.to_frame(1 - options.confidence).to_pydict()
    rows = Counter(used=fit.nobs, missing=len(variables) - fit.nobs, light=len(fit.downweighted()))
    return columns | {"nobs": [fit.nobs] * len(columns["term"])}, rows


def _fit_groups(variables: pa.Table, extras: pa.Table, options: Namespace) -> tuple[Columns, Counter[str]]:
    groups = find_groups(extras[KEY], len(extras))
    order, sizes = groups.order()
    variables, extras = variables.combine_chunks().take(order), extras.combine_chunks().take(order)
    columns: Columns = {}
    rows: Counter[str] = Counter()
    failures = []
    with progress("Fitting") as report, warnings.catch_warnings(record=True, action="always") as caught:
        for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
            key = extras[KEY][start].as_py()
            try:
                own, counts = _fit(variables.slice(start, size), extras.slice(start, size), options)
            except ValueError as error:
                failures.append(f"For {key.replace(KEY_SEPARATOR, ', ')!r}: {error}")
                continue
            rows += counts
            for name, values in (own | {KEY: [key] * len(own["term"])}).items():
                columns.setdefault(name, []).extend(values)
            report((start + size) / len(order))
    if not columns:
        raise ValueError(f"No group could be fitted. {failures[0]}")
    if caught:
        note(f"warning: The fits gave {len(caught):,} warning(s). The first: {caught[0].message}")
    if failures:
        note(f"warning: Left out {len(failures):,} group(s) that could not be fitted. {failures[0]}")
    return columns, rows


def fit(source: Source, options: Namespace) -> Columns:
    """Return a row for each group and term."""
    keys = source.find(options.by, "--by")
    if options.weight_function:
        rs.weights.get(options.weight_function)  # so that a wrong name fails before the file is read
    columns, rows = (_fit_groups if keys else _fit)(*_read(source, options, keys), options)
    note(
        f"Fitted {rows['used']:,} rows, of which {rows['light']:,} lost most of their weight; "
        f"left out {rows['missing']:,} with a missing value or no weight."
    )
    return with_keys(columns, [source.names[j] for j in keys])
