"""Evaluating a kernel: between any two sets of rows, and among the training rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.metrics.pairwise import pairwise_kernels

from robuststat.regression.batch import Floats

Rows: TypeAlias = NDArray[np.intp]

# The kernels for which gamma amounts to multiplying the columns by this power of it.
GAMMA_POWER = {"rbf": 0.5, "laplacian": 1.0, "poly": 0.5, "polynomial": 0.5, "sigmoid": 0.5}
WITH_GAMMA = (*GAMMA_POWER, "chi2")
LOCAL = ("rbf", "laplacian", "chi2")  # these fall from 1 with distance
BLOCK_CELLS = 1 << 21  # of one evaluation, which bounds its memory and the wait for Ctrl-C
# scikit-learn expands squared distances into products, which is quicker only for many columns, and
# cancels for rows far from the centre.
EXPAND_COLUMNS, EXPAND_REACH = 16, 30.0


def blocks(rows: int, columns: int) -> Iterator[slice]:
    """Cut the rows of a matrix into blocks of bounded size."""
    step = max(BLOCK_CELLS // max(columns, 1), 1)
    return (slice(first, min(first + step, rows)) for first in range(0, rows, step))


def evenly(size: int, most: int) -> Rows:
    """Return at most `most` evenly spaced positions."""
    count = min(size, most)
    return ((np.arange(count) + 0.5) * (size / count)).astype(np.intp)


@dataclass(frozen=True)
class Kernel:
    """A kernel with its parameters. `centre` is subtracted from rows, where that only saves digits."""

    function: Any
    params: Mapping[str, Any]
    centre: Any = 0.0
    gamma: Any = None

    def _pair(self, a: Floats, b: Floats) -> float:
        value = np.asarray(self.function(a, b, **self.params), np.float64)
        if value.size != 1:
            raise ValueError(f"kernel must return one number for two rows, but gave shape {value.shape}.")
        return float(value.item())

    def __call__(self, A: Floats, B: Floats) -> Floats:
        """Return the kernel between each row of A and each row of B."""
        function, params = self.function, dict(self.params)
        with np.errstate(all="ignore"), config_context(assume_finite=True, skip_parameter_validation=True):
            A, B = (np.subtract(rows, self.centre, dtype=np.float64) for rows in (A, B))
            if callable(function):
                function, params = self._pair, {}
            if function in WITH_GAMMA:
                params["gamma"] = 1.0 if function in GAMMA_POWER else self.gamma
            if function in GAMMA_POWER:
                stretch = np.power(self.gamma, GAMMA_POWER[function])
                A, B = (np.clip(rows * stretch, -1e300, 1e300) for rows in (A, B))
            if function == "rbf" and (
                A.shape[1] < EXPAND_COLUMNS or min(np.abs(A).max(), np.abs(B).max()) > EXPAND_REACH
                or max(np.abs(A).max(), np.abs(B).max()) > 1e100
            ):  # fmt: skip
                values = cdist(A, B, "sqeuclidean")
                return np.exp(np.negative(values, out=values), out=values)
            values = pairwise_kernels(A, B, metric=function, filter_params=not callable(function), **params)
        if not np.isfinite(values).all():
            raise ValueError("kernel gave NaN or infinity on X; rescale X, or choose another kernel.")
        return np.asarray(values, np.float64)


@dataclass(frozen=True)
class Gram:
    """The kernel matrix of some `rows` of X, evaluated on demand. Without a kernel, X is the matrix."""

    kernel: Kernel | None
    X: Floats
    rows: Rows

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Rows) -> "Gram":
        """Return the matrix of fewer rows."""
        return replace(self, rows=self.rows[rows])

    def at(self, gamma: Any) -> "Gram":
        """Return the matrix under another gamma."""
        return self if self.kernel is None else replace(self, kernel=replace(self.kernel, gamma=gamma))

    def block(self, rows: Rows | slice, columns: Rows | slice) -> Floats:
        """Return a new array of the entries in these rows and columns."""
        first, second = self.rows[rows], self.rows[columns]
        if self.kernel is None:
            return self.X[np.ix_(first, second)].astype(np.float64, copy=False)
        return self.kernel(self.X[first], self.X[second])

    def dense(self, out: Floats | None = None) -> Floats:
        """Return the whole matrix, evaluating little more than one triangle."""
        size = len(self)
        out = np.empty((size, size)) if out is None else out
        for part in blocks(size, 4 * size):
            out[part, : part.stop] = values = self.block(part, slice(part.stop))
            out[: part.start, part] = values[:, : part.start].T
        return out

    @cached_property
    def diagonal(self) -> Floats:
        """Each row's kernel with itself."""
        if self.kernel is None:
            return self.X[self.rows, self.rows].astype(np.float64)
        if self.kernel.function in LOCAL:
            return np.ones(len(self))
        step = 1 if callable(self.kernel.function) else 128
        parts = (slice(first, first + step) for first in range(0, len(self), step))
        return np.concatenate([self.block(part, part).diagonal().copy() for part in parts])

    def neighbours(self, rows: Rows, among: Rows, count: int) -> Rows:
        """Return the `count` other rows of `among` nearest to each row in feature space, in order."""
        nearest = np.empty((len(rows), count), np.intp)
        for part in blocks(len(rows), len(among)):
            distance = self.diagonal[among] - 2 * self.block(rows[part], among)
            distance[rows[part, None] == among] = np.inf
            found = np.argpartition(distance, count - 1, axis=1)[:, :count]
            order = np.argsort(np.take_along_axis(distance, found, 1), axis=1)
            nearest[part] = among[np.take_along_axis(found, order, 1)]
        return nearest
