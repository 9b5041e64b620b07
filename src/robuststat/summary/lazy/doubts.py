"""Finds the windows of values that must be known one by one before a verdict on buckets is exact."""

import math

import numpy as np

from robuststat._core.arrays import Array
from robuststat.summary.rules import ImpactClipping, MadRemoval, Rule, Winsorize

# As in _core/impact.pyx.
CLIFF_KEEP, CLIFF_RATIO, CLIFF_COUNT = 0.75, 3.0, 12
MOST_LEAPS = 8  # gaps, nearest the bound, that are tried as the start of the values set apart


class Ranks:
    """Bounds on the value at each rank, counted from 0, from intervals that may overlap."""

    def __init__(self, low: Array, high: Array, count: Array) -> None:
        self.low, self.high, self.count, self.total = low, high, count, int(count.sum())
        orders = np.argsort(low, kind="stable"), np.argsort(high, kind="stable")
        self._values = low[orders[0]], high[orders[1]]
        self.ends = np.cumsum(count[orders[0]]), np.cumsum(count[orders[1]])

    def at(self, ranks: Array | int) -> tuple[Array, Array]:
        """Return the least and the greatest value that each rank may have."""
        ranks = np.clip(ranks, 0, self.total - 1)
        least, most = (
            v[e.searchsorted(ranks, "right")] for v, e in zip(self._values, self.ends, strict=True)
        )
        return least, most

    def between(self, first: Array | int, last: Array | int) -> Array:
        """Return windows that hold these stretches of ranks."""
        return np.column_stack([self.at(first)[0], self.at(last)[1]])

    def middle(self) -> Array:
        """Return the least and the greatest that the median may be."""
        (a, b), (c, d) = self.at((self.total - 1) // 2), self.at(self.total // 2)
        return np.array([0.5 * a + 0.5 * c, 0.5 * b + 0.5 * d])

    def around_middle(self) -> Array:
        """Return the window that decides the median."""
        return self.between((self.total - 1) // 2, self.total // 2)

    def mirrored(self) -> "Ranks":
        """Return the ranks of the negated values."""
        return Ranks(-self.high, -self.low, self.count)


class Doubts:
    """What a rule's verdict on some buckets rests on.

    Attributes
    ----------
    windows : ndarray of shape (windows, 2)
        Sorted and disjoint. They include a margin, as a decision may move when they are filled in.
    values : int
        At most so many values lie in them.
    open : bool
        Whether another pass could change the verdict.
    unknowable : bool
        Whether the verdict rests on the count of the commonest value, which cells do not keep.
    """

    @np.errstate(invalid="ignore", over="ignore")
    def __init__(
        self, buckets: Array, infinite: Array, rule: Rule | str | None, verdict: dict[str, float], tie: float
    ) -> None:
        low, high, count = buckets.T[:3]
        ends = np.array([-np.inf, np.inf])[infinite > 0]
        self._ranks = Ranks(np.r_[low, ends], np.r_[high, ends], np.r_[count, infinite[infinite > 0]])
        self._verdict, self.unknowable = verdict, False
        self._needed: list[Array] = [np.array([[verdict[side]] * 2 for side in ("lower", "upper")])]
        self._margins: list[Array] = []
        if isinstance(rule, str | MadRemoval):
            self._of_middle(rule, tie)
        elif isinstance(rule, Winsorize):
            self._of_depth(*[int(rule.fraction * self._ranks.total)] * 2)
        elif isinstance(rule, ImpactClipping):
            self._of_impact(rule)
        self.open = bool((_touched(low, high, _union(self._needed)) & (low < high)).any())
        self.windows = _union(self._needed + self._margins).clip(low.min(), high.max())
        self.values = int(np.where(low < high, count, 1)[_touched(low, high, self.windows)].sum())

    def _of_depth(self, least: int, most: int) -> None:
        last = self._ranks.total - 1
        self._needed.append(self._ranks.between(least - 1, most + 1))
        self._needed.append(self._ranks.between(last - most - 1, last - least + 1))

    def _of_middle(self, rule: str | MadRemoval, tie: float) -> None:
        ranks = self._ranks
        self._needed.append(ranks.around_middle())
        if rule == "median":
            return
        median = ranks.middle()
        nearest = np.fmax(np.fmax(ranks.low - median[1], median[0] - ranks.high), 0)
        distances = Ranks(nearest, np.fmax(ranks.high - median[0], median[1] - ranks.low), ranks.count)
        spread = distances.around_middle()[0]
        reaches = [(spread, spread)]
        if isinstance(rule, MadRemoval):
            mad = distances.middle()
            below, above = rule.cutoffs(ranks.total)
            reaches.append((below * mad, above * mad))
            if not tie * np.abs(median).max() < mad[0] <= mad[1] < np.inf:
                self._of_impact(ImpactClipping())
        rounding = np.array([-4, 4]) * np.spacing(np.abs(median).max() + spread[1]) * (spread[1] > 0)
        for down, up in reaches:
            self._needed.append(np.array([median - down[::-1], median + up]) + rounding)

    def _depths(self, rule: ImpactClipping) -> tuple[int, int]:
        """Return the least and the most values that may lie beyond the core on a side."""
        ranks = self._ranks
        depth = min(math.ceil(ranks.total * (1 - rule.core) / 2) + 1, (ranks.total - 1) // 2)
        if not rule.safeguards:
            return depth - 2, depth
        atom = (ranks.low == ranks.high) & np.isfinite(ranks.low)
        known = ranks.count[atom].max(initial=1)
        possible = max(known, ranks.count[ranks.low < ranks.high].max(initial=1))
        if atom.any():
            value = ranks.low[atom][ranks.count[atom].argmax()]
            self._margins.append(np.array([[value, value]]))
            possible = max(possible, ranks.count[(ranks.low <= value) & (value <= ranks.high)].sum())
        least, most = (min(depth, int(ranks.total - commonest + 4) // 5) for commonest in (possible, known))
        return least, most

    def _of_impact(self, rule: ImpactClipping) -> None:
        ranks, (least, most) = self._ranks, self._depths(rule)
        # The walk can stop only at a gap of max_impact times the distance from the mean, or more.
        core, centre = ranks.between(most, ranks.total - 1 - most)[0], ranks.middle().mean()
        inner = ranks.at(most)[1], ranks.at(ranks.total - 1 - most)[0]
        reach = np.maximum(ranks.low - centre, centre - ranks.high).clip((core[1] - core[0]) / 8)
        wide = (ranks.high - ranks.low > rule.max_impact / 2 * reach) & (ranks.count > 2)
        wide &= (ranks.low < inner[0]) | (ranks.high > inner[1])
        wide &= (ranks.high >= self._verdict["lower"]) & (ranks.low <= self._verdict["upper"])
        self._needed.append(np.column_stack([ranks.low[wide], ranks.high[wide]]))
        # A bound on a bucket's edge is exact, unless a cliff put it there.
        bounds = self._needed[0][:, 0]
        self._needed[0] = self._needed[0][[((ranks.low < b) & (b < ranks.high)).any() for b in bounds]]
        if not rule.safeguards:
            return
        for sign, side, outside in (1, ranks, "n_low"), (-1, ranks.mirrored(), "n_high"):
            needed, margins = _cliffs(side, int(self._verdict[outside]), least, most)
            if needed:
                self._needed += [sign * windows[:, ::sign] for windows in needed]
                self._margins += [sign * windows[:, ::sign] for windows in margins]
                self._of_depth(least, most)
                self.unknowable |= least < most


def _cliffs(ranks: Ranks, clipped: int, least: int, most: int) -> tuple[list[Array], list[Array]]:
    """Return the windows in which the lower tail has, or may have, a cliff; and margins for those."""
    base = ranks.between(ranks.total - 2 - most, ranks.total - least)[0]

    def reach(at: Array) -> tuple[Array, Array]:
        low, high = ranks.at(at)
        return 0.5 * base[0] - 0.5 * high, 0.5 * base[1] - 0.5 * low

    edges = np.unique(np.concatenate(ranks.ends)).astype(np.int64)
    edges = edges[edges <= most]
    gaps = edges[edges <= clipped]
    leaps = gaps[reach(gaps - 1)[1] > CLIFF_RATIO * reach(gaps)[0]][-MOST_LEAPS:].tolist()
    needed, margins = [], []
    for apart in [clipped] if clipped in leaps else [0, *leaps]:
        turns = np.r_[edges, apart + ((edges - apart) / CLIFF_KEEP).astype(np.int64), clipped, most]
        turns = np.unique(np.add.outer(np.r_[turns, apart + CLIFF_COUNT], [-1, 0, 1]))
        turns = turns[(turns >= max(apart + CLIFF_COUNT, clipped)) & (turns <= most)]
        further = apart + (CLIFF_KEEP * (turns - apart)).astype(np.int64)
        here, there = reach(turns), reach(further)
        possible, certain = there[1] > CLIFF_RATIO * here[0], there[0] > CLIFF_RATIO * here[1]
        doubted = possible & (~certain | (turns <= clipped + 1))
        for at in (turns[doubted], further[doubted]) if doubted.any() else ():
            needed.append(ranks.between(at, at))
            margins.append(ranks.between(at - at // 256 - 8, at + at // 256 + 8))
    return needed, margins


def _union(parts: list[Array]) -> Array:
    """Return sorted, disjoint windows that cover these."""
    windows = np.concatenate(parts)
    windows = windows[windows[:, 0] <= windows[:, 1]]
    if not len(windows):
        return windows
    low, high = windows[np.argsort(windows[:, 0])].T
    high = np.maximum.accumulate(high)
    apart = low[1:] > high[:-1]
    return np.column_stack([low[np.r_[True, apart]], high[np.r_[apart, True]]])


def _touched(low: Array, high: Array, windows: Array) -> Array:
    """Mark the intervals that overlap a window."""
    return windows[:, 1].searchsorted(low) < windows[:, 0].searchsorted(high, "right")
