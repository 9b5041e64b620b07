"""A design whose rows stay in a Dask array. The real `Design` runs on each block, and Gram sums add up."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from robuststat._core.arrays import as_array, as_floats
from robuststat._core.design import Design
from robuststat._core.segments import Segments
from robuststat.regression.batch import Floats, Mask, sample_size
from robuststat.regression.inputs import as_matrix, check_finite
from robuststat.summary.lazy.graphs import Graph, aligned

Rows = NDArray[np.intp]


def _numbers(block: NDArray[Any]) -> NDArray[Any]:
    return (
        as_matrix(block) if type(block) is np.ndarray and block.dtype.kind != "O" else as_floats("X", block)
    )


def _finite(names: Any, block: NDArray[Any]) -> NDArray[Any]:
    block = _numbers(block)
    try:
        check_finite("X", block, names)
    except ValueError as error:
        raise ValueError(f"{error} Rows are counted within one block of X.") from None
    return block


def as_blocks(X: Any, names: Any) -> Any:
    """Return a Dask array or frame as an array cut only between rows, whose blocks check themselves."""
    if not isinstance(X, da.Array):
        X = X.astype(np.float32 if set(X.dtypes) == {np.dtype(np.float32)} else np.float64).to_dask_array()
    as_array(np.empty(0, X.dtype), "X")
    meta = np.empty((0, 0), np.float32 if X.dtype == np.float32 else np.float64)
    return X.rechunk({1: -1}).map_blocks(partial(_finite, names), meta=meta)


def in_memory(*values: Any) -> tuple[Any, ...]:
    """Compute those of the values that are lazy."""
    return dask.compute(*values, traverse=False)


def _pick(rows: Rows | None, block: NDArray[Any]) -> NDArray[Any]:
    return block if rows is None else block[rows]


class RemoteMatrix:
    """The X of a fit. Vectors with an entry for each row stay with the caller."""

    def __init__(self, blocks: Any) -> None:
        if np.isnan(blocks.size):
            blocks.compute_chunk_sizes()
        self.shape, self.size, self.dtype = blocks.shape, blocks.size, blocks.dtype
        self._blocks, self._edges = blocks, np.cumsum([0, *blocks.chunks[0]])
        self._fetched: tuple[Rows, NDArray[Any]] | None = None

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: Any) -> NDArray[Any]:
        """Fetch a slice of the rows, or those of increasing numbers. The last ones are remembered."""
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        if self._fetched is None or not np.array_equal(rows, self._fetched[0]):
            parts = self.run({i: partial(_pick, own) for i, own, _ in self.divide(rows)})
            self._fetched = rows, np.concatenate([np.empty((0, self.shape[1]), self.dtype), *parts])
        return self._fetched[1]

    def divide(self, rows: Rows | None) -> Iterator[tuple[int, Rows | None, slice]]:
        """Yield each block that has some of the rows, their numbers in it, and their place among all."""
        cuts = self._edges if rows is None else rows.searchsorted(self._edges)
        for i in np.flatnonzero(np.diff(cuts)).tolist():
            span = slice(cuts[i], cuts[i + 1])
            yield i, None if rows is None else rows[span] - self._edges[i], span

    def run(
        self, calls: dict[int, Callable[[Any], Any]], merge: Callable[..., Any] | None = None
    ) -> list[Any]:
        """Call a function on each of some blocks, and return the results; or only their merger."""
        if not calls:
            return []
        graph = Graph()
        graph.include(self._blocks)
        name = graph.name("pass")
        keys = [graph.add((name, i), call, (self._blocks.name, i, 0)) for i, call in calls.items()]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # the weights have to travel
            return graph.compute(keys if merge is None else [graph.tree(merge, keys)])

    def design(self, segments: Segments, rows: Rows | None, *units: Any) -> Any:
        """Return what `Design` would be. The start's kernels need a real one, of no more than a sample."""
        if segments.total <= sample_size(self.shape[1] + 1):
            return Design(self[slice(None) if rows is None else rows], segments, None, *units)
        return RemoteDesign(self, segments, rows, Units(*units))


@dataclass(frozen=True)
class Units:
    """How `Design` standardises."""

    centre: Floats
    scale: Floats
    intercept: bool
    root: Floats | None = None
    indicator: Mask | None = None

    def of(self, rows: Any) -> "Units":
        """Return the units of some rows."""
        return replace(self, root=_part(self.root, rows))


def _part(vector: Any, rows: Any) -> Any:
    return None if vector is None else vector[rows]


def _on_block(step: Callable[..., Any], rows: Rows | None, units: Units, given: Any, block: Any) -> Any:
    segments = Segments([len(block if rows is None else rows)], 1)
    design = Design(as_matrix(block), segments, aligned(rows), *map(aligned, vars(units).values()))
    return step(design, *map(aligned, given))


def _sums(design: Design, weights: Floats, y: Floats | None, with_gram: bool) -> tuple[Floats, Floats]:
    gram, moment = np.zeros((design.width,) * 2 if with_gram else 0), np.zeros(design.width)
    design.gram(weights, y, gram if with_gram else None, None if y is None else moment)
    return gram, moment


def _added(*parts: tuple[Floats, Floats]) -> tuple[Floats, ...]:
    return tuple(np.sum(terms, axis=0) for terms in zip(*parts, strict=True))


def _row_values(
    design: Design, coef: Any, factor: Any, wanted: tuple[bool, bool], fitted: Any
) -> list[Floats | None]:
    values, leverage = (np.empty(design.segments.total) if want else None for want in wanted)
    design.apply(coef, None, values, factor, leverage, None, fitted)
    return [values, leverage]


class RemoteDesign:
    """Offers what `Design` does, for one segment."""

    def __init__(self, X: RemoteMatrix, segments: Segments, rows: Rows | None, units: Units) -> None:
        self.X, self.segments, self.rows, self._units = X, segments, rows, units
        self.scale, self.width = units.scale, X.shape[1] + units.intercept

    def _each(self, step: Callable[..., Any], given: Callable[[slice], Any], merge: Any = None) -> list[Any]:
        calls: dict[int, Any] = {
            i: partial(_on_block, step, rows, self._units.of(span), given(span))
            for i, rows, span in self.X.divide(self.rows)
        }
        return self.X.run(calls, merge)

    def variant(self, *units: Any) -> "RemoteDesign":
        return RemoteDesign(self.X, self.segments, self.rows, Units(*units))

    def take(self, where: Mask) -> Any:
        rows = np.flatnonzero(where) if self.rows is None else self.rows[where]
        segments = Segments([len(rows)], self.segments.workers)
        return self.X.design(segments, rows, *vars(self._units.of(where)).values())

    def dense(self, index: int) -> Floats:
        return np.concatenate(self._each(_dense, lambda _: (index,)))

    def gram(
        self, weights: Floats, y: Any, gram: Any, moment: Any, active: Any = None, before: Any = None
    ) -> None:
        if active is None or active[0]:
            (sums,) = self._each(
                _sums, lambda span: (weights[span], _part(y, span), gram is not None), _added
            )
            for out, total in zip((gram, moment), sums, strict=True):
                if out is not None:
                    out[...] = total

    def residuals(self, coef: Floats, y: Any, out: Floats, active: Mask | None = None) -> Floats:
        self.apply(coef, y, out, None, None, active)
        return out

    def leverage(self, factor: Any, out: Floats, active: Mask | None = None) -> Floats:
        self.apply(None, None, None, factor, out, active)
        return out

    def apply(
        self, coef: Any, y: Any, residuals: Any, factor: Any, leverage: Any, active: Any, fitted: Any = None
    ) -> None:
        if active is not None and not active[0]:
            return
        wanted = residuals is not None, leverage is not None
        parts = self._each(_row_values, lambda span: (coef, factor, wanted, _part(fitted, span)))
        values, norms = zip(*parts, strict=True)
        if residuals is not None:
            residuals[:] = np.concatenate(values) if y is None else y - np.concatenate(values)
        if leverage is not None:
            np.concatenate(norms, out=leverage)


def _dense(design: Design, index: int) -> Floats:
    return design.dense(index)


def _predicted(coef: Floats, intercept: Any, block: NDArray[Any]) -> Floats:
    return block @ coef.T + intercept


def predict(blocks: Any, coef: Floats, intercept: Any) -> Any:
    """Return the predictions as a Dask array."""
    shape: dict[str, Any] = (
        {"drop_axis": 1} if coef.ndim == 1 else {"chunks": (blocks.chunks[0], (len(coef),))}
    )
    return blocks.map_blocks(partial(_predicted, coef, intercept), meta=np.empty((0,) * coef.ndim), **shape)
