"""Slow, plain NumPy versions of the rules and summaries, for the kernels to be compared with.

Each works on one slice and sorts it whole. They treat only equal values as ties.
"""

import math
from fractions import Fraction

import numpy as np

import robuststat as rs

SURPRISE = 1000
CLIFF_COUNT = 12
CLIFF_RATIO = 3
LEEWAY = 1 + 1e-9  # meeting a threshold exactly is not exceeding it
FIELDS = ("count", "missing", "lower", "upper", "n_low", "n_high", "mean", "raw_mean", "std", "sem")


def present(x):
    """Return the sorted float64 values that are not NaN."""
    x = np.asarray(x, dtype=np.float64).ravel()
    return np.sort(x[~np.isnan(x)])


@np.errstate(over="ignore", invalid="ignore")
def harmful(u, old, new, max_impact):
    """Say whether widening the bounds from `old` to `new` raises the standard deviation too much."""
    before, after = (np.std((np.clip(u, *ends) - old[0]) / (old[1] - old[0])) for ends in (old, new))
    return not after <= (1 + max_impact) * before * math.sqrt(LEEWAY)


def start_depth(u, core):
    m = len(u)
    commonest = np.unique(u[np.isfinite(u)], return_counts=True)[1].max()
    by_core = math.ceil(m * (1 - Fraction(str(core))) / 2)
    return min(by_core + (m >= 10 and core < 1), math.ceil((m - commonest) / 5), (m - 1) // 2)


@np.errstate(over="ignore", invalid="ignore")
def walk(u, levels, s, e, max_impact):
    """Step outward over the distinct values `levels`, from `s` and `e`, until neither side moves."""
    z = (u - levels[s]) / (levels[e] - levels[s])
    position = np.searchsorted(u, levels)
    start = position[s]
    # Running sums outward from the start, so that a huge value spoils only those beyond it.
    powers = np.array([z, z**2]).T
    sums = np.r_[powers[:start][::-1].cumsum(axis=0)[::-1], powers[start:].cumsum(axis=0)]

    def variance(low, high):
        i, j = position[low], position[high]
        mean, square = (sums[i] + sums[j] + i * powers[i] + (len(u) - 1 - j) * powers[j]) / len(u)
        return square - mean**2

    def allowed(low, high):
        if low < 0 or high == len(levels):
            return False
        growth = (levels[high] - levels[low]) / (levels[e] - levels[s])
        surprising = (e - s) * math.log(growth) > math.log(SURPRISE) * LEEWAY
        return not surprising or variance(low, high) <= (1 + max_impact) ** 2 * LEEWAY * variance(s, e)

    while True:
        left, right = allowed(s - 1, e), allowed(s, e + 1)
        if not (left or right):
            return levels[s], levels[e]
        s, e = s - left, e + right


@np.errstate(over="ignore", invalid="ignore")
def cliff(u, k, walked, max_impact):
    """Return the upper bound `walked`, or the first cliff if the walk multiplied its reach."""
    m = len(u)
    reach = np.maximum(u - max(u[k], u[np.isfinite(u)][0]), 0)
    end = np.searchsorted(u, walked, side="right")
    leaps = np.flatnonzero(reach[end:] > CLIFF_RATIO * LEEWAY * reach[end - 1 : -1])
    end = end + leaps[0] if len(leaps) else m  # up to a leap, what the walk refused is part of the tail
    ranks = np.arange(k - (m - end), CLIFF_COUNT - 1, -1)
    here, there = end - 1 - ranks, end - 1 - 3 * ranks // 4
    steep = (reach[here] > 0) & (reach[there] > CLIFF_RATIO * LEEWAY * reach[here])
    steep &= reach[np.searchsorted(u, walked)] > CLIFF_RATIO * reach[here]
    if not steep.any():
        return walked
    here, there = here[steep], there[steep]
    z, beyond = reach / reach[here[0]], np.arange(m)[::-1]
    # The variance when clipped at each value in turn.
    var = (np.cumsum(z**2) + beyond * z**2) / m - ((np.cumsum(z) + beyond * z) / m) ** 2
    cliffs = here[~(var[there] <= (1 + max_impact) ** 2 * LEEWAY * var[here])]
    return u[cliffs[0]] if len(cliffs) and len(np.unique(u[cliffs[0] + 1 : end])) >= CLIFF_COUNT else walked


def impact_bounds(x, core=0.9, max_impact=0.2):
    """Safeguarded Impact Clipping."""
    u = present(x)
    levels = np.unique(u[np.isfinite(u)]).tolist()
    if not levels:
        return math.nan, math.nan
    if len(levels) <= 2:
        return levels[0], levels[-1]
    k = start_depth(u, core)
    s, e = np.searchsorted(levels, np.clip([u[k], u[-1 - k]], levels[0], levels[-1])).tolist()
    if s == e:
        left = levels[s] - levels[s - 1] if s else math.inf
        right = levels[e + 1] - levels[e] if e + 1 < len(levels) else math.inf
        s, e = s - (left <= right * LEEWAY), e + (right <= left * LEEWAY)
    lower, upper = walk(u, levels, s, e, max_impact)
    return -cliff(-u[::-1], k, -lower, max_impact), cliff(u, k, upper, max_impact)


def algorithm_5_bounds(x, core=0.9, max_impact=0.2):
    """Impact Clipping as published (Greenberg 2016, Algorithm 5), for finite values."""
    u = present(x)
    m = len(u)
    if m <= 2:
        return (u[0], u[-1]) if m else (math.nan, math.nan)
    middle = max(math.floor(core * m), 2)
    middle -= (m - middle) % 2
    s, e = (m - middle) // 2, (m + middle) // 2 - 1
    if u[s] == u[e]:
        return u[s], u[e]
    centre = np.mean(np.clip(u, u[s], u[e]) - u[s]) + u[s]
    left = right = True
    while (left := left and s > 0) | (right := right and e < m - 1):
        if left and (not right or centre - u[s - 1] <= (u[e + 1] - centre) * (1 + 1e-12)):
            left = u[s - 1] == u[s] or not harmful(u, (u[s], u[e]), (u[s - 1], u[e]), max_impact)
            s -= left
        else:
            right = u[e + 1] == u[e] or not harmful(u, (u[s], u[e]), (u[s], u[e + 1]), max_impact)
            e += right
    return u[s], u[e]


def winsorize_bounds(x, fraction=0.05):
    u = present(x)
    k = min(math.floor(Fraction(str(fraction)) * len(u)), (len(u) - 1) // 2)
    return (u[k], u[-1 - k]) if len(u) else (math.nan, math.nan)


@np.errstate(invalid="ignore")
def mad_bounds(x, cutoffs):
    """MAD Removal, given the function from a count to the two cutoffs."""
    u = present(x)
    finite = u[np.isfinite(u)]
    if not len(finite):
        return math.nan, math.nan
    if len(u) < 4:
        return finite[0], finite[-1]
    median = np.median(u)
    mad = np.median(np.abs(u - median))
    if not 0 < mad < math.inf:
        return impact_bounds(u)
    lower, upper = cutoffs(len(u))
    return median - lower * mad, median + upper * mad


def bounds(x, rule):
    """Return the bounds of one slice under a built-in rule object, or None."""
    if rule is None:
        return -math.inf, math.inf
    u = present(x)
    if not len(u):
        return math.nan, math.nan
    ends = -math.inf, math.inf
    if isinstance(rule, rs.ImpactClipping):
        lower, upper = (impact_bounds if rule.safeguards else algorithm_5_bounds)(
            u, rule.core, rule.max_impact
        )
        finite = u[np.isfinite(u)]
        ends = (finite[0], finite[-1]) if len(finite) else ends
    elif isinstance(rule, rs.Winsorize):
        lower, upper = winsorize_bounds(u, rule.fraction)
    else:
        lower, upper = mad_bounds(u, rule.cutoffs)
    return ends[0] if rule.side == "upper" else lower, ends[1] if rule.side == "lower" else upper


@np.errstate(all="ignore")
def describe(x, rule, weights=None):
    """Return the FIELDS of one slice that is not empty, with missing values omitted."""
    x = np.asarray(x, dtype=np.float64).ravel()
    w = np.ones(len(x)) if weights is None else np.asarray(weights, dtype=np.float64).ravel()
    missing = np.isnan(x)
    x, w = x[~missing & (w > 0)], w[~missing & (w > 0)]
    lower, upper = bounds(x, rule)
    low, high = x < lower, x > upper
    result = {
        "count": len(x),
        "missing": missing.sum(),
        "lower": lower,
        "upper": upper,
        "n_low": low.sum(),
        "n_high": high.sum(),
        "raw_mean": np.sum(w * x) / w.sum(),
    }
    inside = ~(low | high)
    if getattr(rule, "action", "clip") == "remove":
        x, w = x[inside], w[inside]
    x, w = np.clip(x, lower, upper), w / w.sum()
    origin = x[0] if len(x) and np.isfinite(x[0]) else 0.0
    shift = np.sum(w * (x - origin)) if len(x) else np.nan
    unit = np.max(np.abs(x - origin), initial=0) or 1.0
    spread = unit * np.sqrt(np.sum(w * ((x - origin - shift) / unit) ** 2))
    m, h = len(x), inside.sum()
    result["mean"] = origin + shift
    result["std"] = spread / np.sqrt(1 - np.sum(w**2)) if m > 1 else np.nan
    result["sem"] = spread * math.sqrt(m - 1) / (h - 1) if h > 1 else np.nan
    return result


def assert_matches(summary, slices, rule, weights=None):
    """Compare every field of a summary with the twin's, given its slices in order."""
    weights = [None] * len(slices) if weights is None else weights
    expected = [describe(x, rule, w) for x, w in zip(slices, weights, strict=True)]
    # A mean is a sum of terms as large as the values, and is exact only to their rounding.
    sizes = np.array([np.max(np.abs(u[np.isfinite(u)]), initial=0) for u in map(present, slices)])
    spreads = np.nan_to_num([row["std"] for row in expected])
    slack = {"raw_mean": 1e-12 * sizes, "mean": 1e-11 * spreads}
    for field in FIELDS:
        got, want = np.ravel(getattr(summary, field)), np.array([row[field] for row in expected])
        rtol = 1e-9 if field in ("std", "sem") else 1e-13
        close = np.isclose(got, want, rtol=rtol, atol=slack.get(field, 0), equal_nan=True)
        assert close.all(), f"{field} of slices {np.flatnonzero(~close)}: {got[~close]} != {want[~close]}"
