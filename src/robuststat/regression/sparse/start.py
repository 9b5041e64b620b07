"""The robust start when rows are too few for least squares: the usual search, with the sparse fit itself."""

from typing import Any

import numpy as np
from scipy.special import bdtrc

from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.far_rows import FAR, FarRows
from robuststat.regression.light_rows import defer_to_heavy_rows
from robuststat.regression.linear import LinearSolver
from robuststat.regression.sparse.solver import SparseSolver
from robuststat.regression.sparse.tuning import tune
from robuststat.regression.start import SPARE_ROWS, Search, Start

ROOMY = 5  # rows for each parameter, from which least squares judges them about as sharply
CORE = 0.55  # the core's share of the rows
LARGER_CORES, CLEARLY = (0.7, 0.85), 0.7  # these shares replace it if they leave this much of its error
REHEARINGS = 4  # of rare levels; each one that returns may expose another
LEVEL = 0.05  # the most chance that outliers so crowd into any level
ALIKE = 0.25  # a level's residuals may differ by this share, as the fit that lacked it is biased
STEPS = 2  # of concentration from each ranking
PER_DECADE = 4  # strengths; the search needs no fine tuning


class SparseSearch(Search):
    """Concentrates on deleted residuals, since a wide fit can pass through any row that it is shown."""

    def __init__(self, solver: SparseSolver) -> None:
        fit: Any = solver  # it answers what the search asks of least squares under a penalty
        super().__init__(solver.batch, fit, np.ones(1, bool), True)
        self.solver = solver

    def _half(self, rows: Floats) -> Floats:
        return np.minimum((CORE * rows + SPARE_ROWS) // 1, (0.8 * rows + 0.5) // 1)

    def _tune_ridge(self, weights: Floats, far: Mask, active: Mask) -> None:
        tune(self.solver, weights, far, per_decade=PER_DECADE)

    def _concentrate(self, ranking: Floats, far: Mask, size: Floats) -> tuple[float, Floats]:
        """Fit the best `size` rows a few times over. Return the best half's error, and the new ranking."""
        segments, eligible = self.segments, ~far
        for _ in range(STEPS):
            weights = segments.lowest(ranking, eligible, size)
            self._tune_ridge(weights, far, self.shrink)
            ranking = self.solver.studentize(weights, np.empty(segments.total))
        best = segments.lowest(ranking, eligible, self._half(segments.sums(None, eligible))) > 0
        # Studentized errors would flatter a fit that is unsure of every row.
        doubt = 1 + np.median(self.solver.last_leverage[best])
        return float(np.square(ranking[best]).sum() * doubt), ranking

    def _find_core(self, far: Mask, starts: Floats) -> Mask:
        rows = self.segments.sums(None, ~far)
        size = self._half(rows)
        # Bad labels that all lie to one side, and not far, are fewest at the other end.
        labels = self.segments.z_scores(self.batch.standardized(self.batch.labels), ~far).clip(-FAR, FAR)
        starts = np.vstack([starts, (labels * np.sign(np.sum((labels - labels.mean()) ** 3)) + FAR)])
        error, ranking = min(
            (self._concentrate(start, far, size) for start in starts), key=lambda pair: pair[0]
        )
        core, trial = self.segments.lowest(ranking, ~far, size), ranking
        # Half the rows may be too few to find the features, and so to tell bad rows from good.
        for share in LARGER_CORES:
            larger = np.maximum((share * rows) // 1, size)
            other, trial = self._concentrate(trial, far, larger)
            if other < CLEARLY * error:
                error, core = other, self.segments.lowest(trial, ~far, larger)
        return core > 0

    def _grow(self, keep: Mask, rows: FarRows, floor: Floats, tied: Mask) -> Start:
        start = super()._grow(keep, rows, floor, tied)
        for _ in range(REHEARINGS):
            level = self._missed_levels(start) & ~rows.remote
            if not level.any():
                break
            rows.far = rows.far & ~level
            start = super()._grow(start.keep | level, rows, floor, tied)
        return start

    def _missed_levels(self, start: Start) -> Mask:
        """Mark the rejected rows that a mostly constant column explains.

        The rows of a rare level with a large effect look like outliers to a fit that lacks its column.
        They return if they are most of the level, too many for chance, and off by the same amount.
        """
        batch, solver, lost = self.batch, self.solver, ~start.keep
        rare, level = np.flatnonzero(batch.sparse[0] | batch.few[0]), np.zeros(len(lost), bool)
        if not (rare.size and lost.any()):
            return level
        X = batch.X[:, rare] if batch.rows is None else batch.X[np.ix_(batch.rows, rare)]
        X = X - batch.median[0, rare]
        sizes, rejected = np.count_nonzero(X, axis=0), np.count_nonzero(X[lost], axis=0)
        chance = bdtrc(rejected - 1, sizes, lost.mean()) * len(rare)
        residuals = solver.solve(start.weights)
        for j in np.flatnonzero((2 * rejected > sizes) & (chance < LEVEL)):
            rows = np.flatnonzero(lost & (X[:, j] != 0))
            column = X[rows, j] * solver.ones[rows]
            effect = np.median(residuals[rows] / column) * column
            agree = np.abs(residuals[rows] - effect) <= start.cut * start.scale + ALIKE * np.abs(effect)
            level[rows[agree]] |= 2 * agree.sum() > sizes[j]
        return level


def find_start(solver: SparseSolver) -> Start:
    """Find a clean core and the rows that agree with it."""
    batch = solver.batch
    if solver.segments.total > ROOMY * batch.width:
        return LinearSolver(batch, None).start(False, True)

    def search(part: Batch) -> Start:
        return SparseSearch(SparseSolver(part, solver.sparsity)).run()

    fit: Any = solver
    return defer_to_heavy_rows(batch, fit, SparseSearch(solver).run(), True, search)
