"""One block of the data as runs of values, a run for each group and column; and its keys."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from robuststat._core import rules as kernel
from robuststat._core.arrays import Array
from robuststat.summary.driver import NanPolicy, Request
from robuststat.summary.keys import find_groups
from robuststat.summary.rules import Rule, compile_rule, is_compiled

NO_KEYS = [np.zeros(1, np.int8)]  # data without groups are one group
ORDER_STATISTICS = {"median": kernel.Method.MEDIAN, "mad": kernel.Method.MAD}


@dataclass(frozen=True)
class Job:
    """A request in a form that can travel to a worker. The rule may be one of the ORDER_STATISTICS."""

    rule: Rule | str | None
    fields: tuple[str, ...]
    nan_policy: NanPolicy
    workers: int
    ddof: float

    @property
    def streams(self) -> bool:
        """Whether the rule can judge buckets."""
        return self.rule is None or isinstance(self.rule, str) or is_compiled(self.rule)

    def compiled(self) -> kernel.Rule:
        """Return the rule for slices of any length."""
        if isinstance(self.rule, str):
            return kernel.Rule(ORDER_STATISTICS[self.rule])
        return compile_rule(self.rule, 1 << 62)

    def request(self) -> Request:
        """Return the same for data in memory."""
        rule = self.compiled() if isinstance(self.rule, str) else self.rule
        return Request(rule, self.fields, self.nan_policy, self.workers, self.ddof)


@dataclass(frozen=True)
class Piece:
    """Columns whose rows are in the order of their groups. A column may be a masked array."""

    keys: list[Array]
    offsets: Array
    columns: list[Array]
    weights: list[Array] | None = None

    def only(self, groups: Array) -> "Piece":
        """Return some of the groups, in this order. A group may come out of several runs."""
        sizes = np.diff(self.offsets)[groups]
        offsets = np.r_[0, np.cumsum(sizes)].astype(np.intp)
        rows = np.arange(offsets[-1]) + (self.offsets[groups] - offsets[:-1]).repeat(sizes)
        weights = None if self.weights is None else [w[rows] for w in self.weights]
        return Piece([key[groups] for key in self.keys], offsets, [c[rows] for c in self.columns], weights)

    def sharded(self, shards: int) -> list["Piece"]:
        """Divide the groups in a way that every block agrees on."""
        if shards == 1:
            return [self]
        mixed = np.zeros(len(self.keys[0]), np.uint64)
        for key in self.keys:
            mixed = (mixed ^ _fingerprints(key)) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> 32
        homes = (mixed * np.uint64(0x9E3779B97F4A7C15) >> 40) % shards
        return [self.only(np.flatnonzero(homes == shard)) for shard in range(shards)]


def _fingerprint(key: Any) -> float:
    if key is None:
        return np.nan
    if isinstance(key, Real | np.bool_):
        return float(key)
    return zlib.crc32(str(key).encode(errors="replace")) if isinstance(key, str | bytes) else _moment(key)


def _moment(key: Any) -> float:
    """Equal objects of other types may print differently, so only dates are spread over the shards."""
    return float(key.toordinal()) if hasattr(key, "toordinal") and not getattr(key, "tzinfo", None) else 0.0


def _fingerprints(keys: Array) -> Array:
    """Return bits that are equal for equal keys, whichever dtype a block holds them in."""
    if keys.dtype.kind in "mM":
        numbers = keys.astype(f"{keys.dtype.kind}8[s]").astype(np.int64).astype(np.float64)
    elif keys.dtype.kind in "fiub":
        numbers = keys.astype(np.float64)
    else:
        numbers = np.fromiter(map(_fingerprint, keys.tolist()), np.float64, len(keys))
    return np.where(np.isnan(numbers), 0, numbers + 0.0).view(np.uint64)


def stack_keys(parts: Sequence[list[Array]]) -> list[Array]:
    """Put lists of keys end to end. An empty one has no say in the dtype."""
    filled = [keys for keys in parts if len(keys[0])] or parts[:1]
    return [np.concatenate(column) for column in zip(*filled, strict=True)]


def unite(parts: Sequence[list[Array]]) -> tuple[list[Array], list[Array]]:
    """Return the distinct keys of several lists, sorted, and where each list's keys are among them."""
    keys = stack_keys(parts)
    groups = find_groups(keys, len(keys[0]))
    places = np.split(groups.codes.astype(np.intp), np.cumsum([len(part[0]) for part in parts])[:-1])
    return list(groups.keys.values()), places


def look_up(known: list[Array], wanted: list[Array]) -> Array:
    """Return the place of each wanted key among the known ones, or -1."""
    keys, (there, here) = unite([known, wanted])
    places = np.full(len(keys[0]), -1)
    places[there] = np.arange(len(there))
    return places[here]


def _joined(parts: Sequence[list[Array]]) -> list[Array]:
    return [
        (np.ma if any(map(np.ma.isMaskedArray, column)) else np).concatenate(column)
        for column in zip(*parts, strict=True)
    ]


def join(*pieces: Piece) -> Piece:
    """Put the runs of each group together."""
    keys, places = unite([piece.keys for piece in pieces])
    codes, sizes = np.concatenate(places), np.concatenate([np.diff(piece.offsets) for piece in pieces])
    weights = [piece.weights for piece in pieces if piece.weights is not None]
    runs = Piece(
        [codes], np.r_[0, np.cumsum(sizes)], _joined([p.columns for p in pieces]), _joined(weights) or None
    )
    totals = np.bincount(codes, sizes, len(keys[0]))
    offsets = np.r_[0, np.cumsum(totals)].astype(np.intp)
    return replace(runs.only(np.argsort(codes, kind="stable")), keys=keys, offsets=offsets)
