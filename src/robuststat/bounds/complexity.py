"""Measures of the size of a hypothesis set: its growth function and its Rademacher complexity."""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from robuststat.bounds.arguments import as_finite
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import as_generator, check_count

BLOCK = 1 << 20  # the most signs, or sums, held at once
MAX_DRAWS = 10**8
SIGNS = 64  # vectors of signs for each pair of samples: they are cheap beside the fits


@dataclass(frozen=True)
class Rademacher:
    """A Monte Carlo estimate of a Rademacher complexity. ``float(estimate)`` is its value.

    Attributes
    ----------
    value, standard_error : float
    exhaustive : bool
        False if the supremum ran over only some of the hypotheses, so that `value` is too low for a bound.
    """

    value: float
    standard_error: float
    exhaustive: bool = True

    def __float__(self) -> float:
        return self.value


def log_growth(dimension: int, m: int) -> float:
    """Bound the logarithm of the number of ways in which a set of this VC dimension labels ``2 * m`` rows.

    By Sauer's lemma it is at most ``dimension * log(2 * e * m / dimension)``.

    Examples
    --------
    >>> round(log_growth(3, 1000), 2)
    22.51
    """
    dimension, rows = check_count("dimension", dimension, 0), 2 * check_count("m", m)
    every = rows * math.log(2)
    if dimension >= rows:
        return every
    return min(dimension * (1 + math.log(rows / dimension)), every) if dimension else 0.0


def rademacher(losses: Any, *, draws: int = 1000, random_state: Any = 0) -> Rademacher:
    """Estimate the empirical Rademacher complexity of a finite set of hypotheses.

    That is the mean, over random signs, of the largest ``mean(signs * loss)`` of any hypothesis.

    Parameters
    ----------
    losses : array of shape (m, hypotheses)
    draws : int, default 1000
    random_state : int, Generator or None, default 0

    Examples
    --------
    >>> round(rademacher([[0, 0, 1, 1], [0, 1, 0, 1]]).value, 1)
    0.5
    """
    losses, draws = as_finite("losses", losses, "m", "hypotheses"), _check_draws(draws)
    rng, step = as_generator(random_state), max(BLOCK // max(losses.shape), 1)
    sizes = (min(step, draws - first) for first in range(0, draws, step))
    sums = (_signs(rng, size, len(losses)) @ losses for size in sizes)
    return _estimate(np.concatenate([np.ptp(block, axis=1) for block in sums]), len(losses), True)


def dependent_rademacher(
    losses: Callable[[Floats, Floats], Any],
    data: Any,
    m: int,
    *,
    draws: int = 30,
    max_subsets: int = 1000,
    random_state: Any = 0,
) -> Rademacher:
    """Estimate the D-Rademacher complexity of hypotheses that depend on the sample (equation 9.1).

    Each draw takes two samples of `m` rows. The supremum runs over the hypotheses of every `m` of those rows.

    Parameters
    ----------
    losses : callable
        ``losses(train, rows)`` returns, in shape (m, hypotheses) or (m,), the losses on `rows` of the
        hypotheses that `train` allows. It must not depend on the order of `train`.
    data : array of shape (n, columns)
        Stands for the distribution: rows, labels included, are drawn from it with replacement.
    m : int
    draws : int, default 30
    max_subsets : int, default 1000
        The most calls of `losses` in a draw. The default covers every subset up to ``m = 6``. Otherwise
        random subsets are taken, with a warning that the estimate is low.
    random_state : int, Generator or None, default 0

    Examples
    --------
    >>> data = np.random.default_rng(0).uniform(size=(1000, 1))
    >>> estimate = dependent_rademacher(lambda train, rows: abs(rows - train.mean()), data, 3)
    >>> round(estimate.value, 1), estimate.exhaustive
    (0.1, True)
    """
    if not callable(losses):
        raise TypeError(f"losses must be a function of (train, rows), got {type(losses).__name__}.")
    data, m, draws = as_finite("data", data, "n", "columns"), check_count("m", m), _check_draws(draws)
    if m > len(data):
        raise ValueError(f"m is {m:,}, but data has only {len(data):,} rows to stand for the distribution.")
    most, rng = check_count("max_subsets", max_subsets), as_generator(random_state)
    exhaustive = m <= most.bit_length() and math.comb(2 * m, m) <= most
    if not exhaustive:
        warnings.warn(
            f"max_subsets={most:,} leaves out some subsets of {m:,} rows, so the estimate is low and gives "
            "no bound.",
            stacklevel=2,
        )
    ranges = np.empty(draws)
    for draw in range(draws):
        pool = data[rng.integers(len(data), size=2 * m)]
        signs, high, low = _signs(rng, SIGNS, m), np.full(SIGNS, -np.inf), np.full(SIGNS, np.inf)
        subsets: Iterable[Any] = (
            combinations(range(2 * m), m) if exhaustive else (rng.permutation(2 * m)[:m] for _ in range(most))
        )
        for subset in subsets:
            found = np.asarray(losses(pool[list(subset)], pool[m:].copy()))
            found = as_finite("losses(train, rows)", found[:, None] if found.ndim == 1 else found, m, "any")
            sums = signs @ found
            high, low = np.maximum(high, sums.max(axis=1)), np.minimum(low, sums.min(axis=1))
        ranges[draw] = np.mean(high - low)
    return _estimate(ranges, m, exhaustive)


def _check_draws(draws: int) -> int:
    if (count := check_count("draws", draws, 2)) > MAX_DRAWS:
        raise ValueError(f"draws must be at most {MAX_DRAWS:,}, got {count:,}.")
    return count


def _signs(rng: np.random.Generator, count: int, m: int) -> Floats:
    return 2.0 * rng.integers(2, size=(count, m)) - 1


def _estimate(ranges: Floats, m: int, exhaustive: bool) -> Rademacher:
    """Estimate from the range of the signed sums over the hypotheses, in each draw.

    Half a range averages the supremum for some signs with that for their negatives, which cancels the noise
    that all hypotheses share.
    """
    values = ranges / (2 * m)
    return Rademacher(float(values.mean()), float(values.std(ddof=1) / math.sqrt(len(values))), exhaustive)
