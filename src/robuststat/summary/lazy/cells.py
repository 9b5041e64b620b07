"""Counts a series into cells that are fixed beforehand, so that blocks add up without loss.

A bucket is a row of low, high, count, mean - low and sd, as `_core.verdicts` reads it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robuststat._core.arrays import Array

MANTISSA_BITS = 7  # a cell is at most 1/128 as wide as its distance from the centre
SUBDIVISIONS = 4096  # of a window with too many values to list
STRETCH = 1 << 18  # values sorted at a time, which bounds the temporaries


@dataclass(frozen=True)
class Cells:
    """Geometric cells about a centre, cut further inside windows.

    Each level holds disjoint windows as sorted rows of low and high, and whether every distinct value in
    them is a cell of its own.
    """

    centre: float
    levels: tuple[tuple[Array, bool], ...] = ()

    def _starts(self, x: Array) -> Array:
        """Return where a new cell begins among sorted finite values."""
        coarse = (0.5 * x - 0.5 * self.centre + 0.0).view(np.int64) >> (52 - MANTISSA_BITS)
        cuts = np.ones(len(x) + 1, bool)
        np.not_equal(coarse[1:], coarse[:-1], out=cuts[1:-1])
        for windows, listed in self.levels:
            firsts, stops = x.searchsorted(windows[:, 0]), x.searchsorted(windows[:, 1], "right")
            cuts[firsts] = cuts[stops] = True
            for i in np.flatnonzero(stops - firsts > 1):
                part, (low, high) = x[firsts[i] : stops[i]], 0.5 * windows[i]
                if not listed and low < high:
                    part = np.floor((0.5 * part - low) / (high - low) * SUBDIVISIONS)
                cuts[firsts[i] + 1 : stops[i]] |= part[1:] != part[:-1]
        return np.flatnonzero(cuts[:-1])

    def count(self, values: Array) -> Array:
        """Return the buckets of the finite values."""
        parts = [np.empty((0, 5))]
        for start in range(0, len(values), STRETCH):
            x = values[start : start + STRETCH].astype(np.float64)
            x.sort()
            x = x[x.searchsorted(-np.inf, "right") : x.searchsorted(np.inf)]
            if len(x):
                parts.append(_pool(self._starts(x), x, x, np.ones(len(x)), 0.0, 0.0))
        return parts[-1] if len(parts) <= 2 else self.merge(parts)

    def merge(self, parts: Sequence[Array]) -> Array:
        """Add up buckets that were counted in these cells."""
        buckets = np.concatenate(parts)
        if not len(buckets):
            return buckets
        columns = buckets[np.argsort(buckets[:, 0], kind="stable")].T
        return _pool(self._starts(columns[0]), *columns)


def _pool(
    starts: Array, low: Array, high: Array, count: Array, shift: Array | float, sd: Array | float
) -> Array:
    """Fuse each run of buckets, in units of its width so that no square overflows."""
    lows, highs, counts = low[starts], np.maximum.reduceat(high, starts), np.add.reduceat(count, starts)
    sizes, width = np.diff(starts, append=len(low)), highs - lows
    unit = np.where(width > 0, width, 1).repeat(sizes)
    z = (low - lows.repeat(sizes) + shift) / unit
    mean = np.add.reduceat(count * z, starts) / counts
    z -= mean.repeat(sizes)
    variance = np.add.reduceat(count * (z * z + (sd / unit) ** 2), starts) / counts
    return np.column_stack(
        [lows, highs, counts, mean.clip(0, 1) * width, np.sqrt(variance.clip(0, 1)) * width]
    )
