"""The saved form of a stream. docs/formats.md describes it."""

import dataclasses
import datetime
import decimal
import json
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from robuststat._core.arrays import Array
from robuststat.summary.rules import ImpactClipping, MadRemoval, Rule, Winsorize

MAGIC = b"robuststat.stream"
VERSION = 1
_PREAMBLE = struct.Struct(f"<{len(MAGIC)}sIQ")  # the magic, the version, and the length of the JSON
_CHECKSUM = struct.Struct("<I")
_RULES: dict[str, Any] = {rule.__name__: rule for rule in (ImpactClipping, MadRemoval, Winsorize)}

# Keys and column names that JSON lacks, as {tag: text}. A datetime is a date too, so it comes first.
_TAGS: dict[str, tuple[type, Any, Any]] = {
    "datetime": (datetime.datetime, lambda value: value.isoformat(), datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": (
        datetime.timedelta,
        lambda t: [t.days, t.seconds, t.microseconds],
        lambda t: datetime.timedelta(*t),
    ),
    "datetime64": (np.datetime64, str, np.datetime64),
    "timedelta64": (
        np.timedelta64,
        lambda t: [int(t.astype(int)), np.datetime_data(t.dtype)[0]],
        lambda t: np.timedelta64(*t),
    ),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


def _tagged(value: Any) -> Any:
    for tag, (kind, write, _) in _TAGS.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"Cannot save {value!r}: keys and column names must be text, numbers, dates or times.")


def _untagged(value: Any) -> Any:
    if isinstance(value, dict):
        ((tag, text),) = value.items()
        return _TAGS[tag][2](text)
    return tuple(map(_untagged, value)) if isinstance(value, list) else value


def rule_record(rule: Rule | None) -> dict[str, Any] | None:
    """Describe a built-in rule by its options. A distribution is its name and its parameters."""
    if rule is None:
        return None
    name = next(name for name, kind in _RULES.items() if isinstance(rule, kind))
    record = {field.name: getattr(rule, field.name) for field in dataclasses.fields(_RULES[name])}
    if not isinstance(law := record.get("distribution", ""), str):
        from scipy import stats  # slow to import

        family: Any = getattr(law, "dist", law)
        if type(getattr(stats, label := getattr(family, "name", ""), None)) is type(family):
            record["distribution"] = [label, list(getattr(law, "args", ())), getattr(law, "kwds", {})]
    return {"name": name, **record}


def _rule(record: dict[str, Any] | None) -> Rule | None:
    if record is None:
        return None
    options = dict(record)
    if isinstance(options.get("distribution"), list):
        from scipy import stats  # slow to import

        name, arguments, keywords = options["distribution"]
        if not isinstance(family := getattr(stats, name), stats.rv_continuous):
            raise ValueError(f"{name!r} is no distribution")
        options["distribution"] = family(*arguments, **keywords)
    return _RULES[options.pop("name")](**options)


def encode(
    rule: Rule | None, schema: dict[str, Any] | None, keys: list[tuple[Any, ...]], arrays: tuple[Array, ...]
) -> bytes:
    """Return the bytes of a stream."""
    record = rule_record(rule)
    if record and not isinstance(record.get("distribution", ""), str | list):
        raise TypeError("Cannot save this rule: its distribution must be one that scipy.stats has by name.")
    content = {"rule": record, "schema": schema, "keys": keys, "lengths": [len(array) for array in arrays]}
    text = json.dumps(content, default=_tagged, separators=(",", ":")).encode()
    body = b"".join(
        [_PREAMBLE.pack(MAGIC, VERSION, len(text)), text, *(a.astype("<f8").tobytes() for a in arrays)]
    )
    return body + _CHECKSUM.pack(zlib.crc32(body))


def read_file(path: str | os.PathLike[str]) -> bytes:
    """Read a saved stream, or only the start of some other file."""
    with Path(path).open("rb") as file:
        start = file.read(len(MAGIC))
        return start + file.read() if start == MAGIC else start


@contextmanager
def reading(data: bytes, name: str) -> Iterator[tuple[Rule | None, dict[str, Any] | None, list[Any], Any]]:
    """Yield the rule, the schema, the keys and the arrays. Whatever they then break is reported as damage."""
    data = bytes(memoryview(data))
    if not data or not MAGIC.startswith(data[: len(MAGIC)]):
        raise ValueError(f"{name} is not a saved StreamingSummary.")
    body = data[: -_CHECKSUM.size]
    if len(body) < _PREAMBLE.size:
        raise ValueError(f"{name} is damaged: it is cut short.")
    _, version, length = _PREAMBLE.unpack_from(body)
    if zlib.crc32(body) != _CHECKSUM.unpack(data[-_CHECKSUM.size :])[0]:
        raise ValueError(f"{name} is damaged: it is cut short or changed, as its checksum does not match.")
    if version != VERSION:
        raise ValueError(
            f"{name} has format version {version}, but this release reads up to {VERSION}; "
            "upgrade robuststat."
        )
    try:
        content = json.loads(body[_PREAMBLE.size : _PREAMBLE.size + length])
        numbers = np.frombuffer(body[_PREAMBLE.size + length :], "<f8").astype(np.float64)
        series, buckets, waiting = content["lengths"]
        header, rest = numbers[: 6 * series].reshape(series, 6), numbers[6 * series :]
        arrays = header, rest[: 5 * buckets].reshape(buckets, 5), rest[5 * buckets :].reshape(waiting)
        schema = content["schema"] and {field: _untagged(value) for field, value in content["schema"].items()}
        keys = [_untagged(key) for key in content["keys"]]
        _check_schema(schema, keys, series)
        yield _rule(content["rule"]), schema, keys, arrays
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{name} is damaged: {error}") from error


def _check_schema(schema: dict[str, Any] | None, keys: list[Any], series: int) -> None:
    if schema is None:
        if keys or series:
            raise ValueError("it has series but no schema")
        return
    names = [
        *(() if schema[field] is None else schema[field] for field in ("columns", "keys")),
        schema["skipped"],
        *keys,
    ]
    if not all(isinstance(part, tuple) for part in names) or schema["library"] not in (
        None,
        "pandas",
        "polars",
        "pyarrow",
    ):
        raise ValueError("its schema is impossible")
    if (
        any(len(key) != len(names[1]) for key in keys)
        or len(set(names[1])) != len(names[1])
        or schema["keys"] == ()
    ):
        raise ValueError("its keys do not match its schema")
    if schema["keys"] is None and len(keys) != 1:
        raise ValueError("it has groups but no keys")
