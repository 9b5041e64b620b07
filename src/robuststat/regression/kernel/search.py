"""One kernel fit's choices: gamma, alpha and the robustness weights."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from robuststat._core.blas import one_blas_thread
from robuststat._core.segments import Segments
from robuststat._core.workers import count_workers
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.kernel.dual import DualSolver
from robuststat.regression.kernel.features import LEAST_ALPHA, Features, FeatureSolver
from robuststat.regression.kernel.screening import REFERENCE_ROWS, Screen
from robuststat.regression.kernel.similarity import LOCAL, Gram, Rows, evenly
from robuststat.regression.loop import Loop, Settings, Solver

SCAN = 4.0 ** np.arange(-4, 6)  # multiples of a pilot gamma, tried on a few rows
SCAN_ROWS, SCAN_RANK = 600, 200
SEARCH_RANK = 400  # landmarks while gamma is refined on more rows
UNRELATED = 1e-100  # a kernel under the pilot gamma; for "rbf", 15 times the median distance
MAX_STEPS = 12  # of one descent
GAIN = 1e-3  # the share by which a step must cut the error
# The same, in a scan of some of the rows. They cannot show the detail that all would, so small gammas look as
# good as the right one, and a descent from there finds only a plateau.
SAMPLED_GAIN = 0.03
ROUNDS = 4  # of tuning and screening in turn
REVISIONS = 8  # of the kept rows, in each


@dataclass(frozen=True)
class Plan:
    """A user's choices. None stands for "auto", except that `landmarks` is None for an exact fit."""

    alpha: float | None
    harshness: float | None
    pilots: list[Any]  # gammas to search around; empty if gamma is not to be tuned
    intercept: bool
    landmarks: int | None
    settings: Settings
    seed: int


def labels_batch(labels: Floats, precision: Floats | None, intercept: bool) -> Batch:
    """Standardise labels and weights. The columns of a kernel fit come later."""
    segments = Segments([len(labels)], count_workers(None, 8 * len(labels)))
    return Batch(np.zeros((len(labels), 1)), labels, segments, precision=precision, intercept=intercept)


def descend(error: Callable[[int], float]) -> int:
    """Walk from 0 along the integers while the error clearly falls."""
    error, best = cache(error), 0
    for step in (1, -1):
        while abs(best) < MAX_STEPS and error(best + step) < error(best) * (1 - GAIN):
            best += step
        if best:
            break
    return best


def deleted_error(solver: Solver, keep: Mask) -> float:
    """Return the mean squared leave-one-out error of the rows kept."""
    weights = keep.astype(np.float64)
    residuals = solver.solve(weights)
    return float(np.mean((residuals * (1 + solver.leverage(weights)))[keep] ** 2))


def tune_exactly(solver: DualSolver, keep: Mask, step: float) -> float:
    """Move the solver's alpha, by factors of `step`, to a least leave-one-out error, and return that."""
    first, least = solver.alpha, LEAST_ALPHA * np.abs(solver.matrix.diagonal()[keep]).sum()

    @cache
    def error(steps: int) -> float:
        solver.alpha = first * step**steps
        return deleted_error(solver, keep) if steps >= 0 or solver.alpha >= least else np.inf

    best = descend(error)
    solver.alpha = first * step**best
    return error(best)


class KernelSearch:
    """Tunes and screens in turn, so that no bad label steers gamma or alpha, and then reweights.

    The rows come sorted by label, so evenly spaced ones are a fair sample. `solver` ends up with the
    alpha that suits the rows kept, in the batch's units: the rows are judged under it whatever the user's.
    """

    def __init__(self, gram: Gram, labels: Floats, precision: Floats | None, plan: Plan) -> None:
        self.gram, self.plan, self._labels, self._precision = gram, plan, labels, precision
        self.batch = labels_batch(labels, precision, plan.intercept)
        self.screen = None if plan.harshness == 0 else Screen(gram, self.batch)
        self.gamma: Any = None if gram.kernel is None else gram.kernel.gamma
        self._central = self._find_central()
        self.solver: Any = None
        self.loop: Loop | None = None

    @property
    def keep(self) -> Mask:
        """The rows that steer the tuning."""
        keep = np.ones(len(self.gram), bool) if self.screen is None else self.screen.keep
        return keep & self._central if (keep & self._central).any() else keep

    def _find_central(self) -> Mask:
        """Leave out rows that a local kernel cannot predict from the bulk: their errors say nothing."""
        gram, size = self.gram, len(self.gram)
        if gram.kernel is None or gram.kernel.function not in LOCAL or not self.plan.pilots:
            return np.ones(size, bool)
        return np.mean(gram.block(slice(None), evenly(size, 30)) > UNRELATED, axis=1) > 0.25

    def run(self) -> None:
        """Set `gamma`, `solver` and, unless harshness is 0, `loop`."""
        plan = self.plan
        with one_blas_thread() if len(self.gram) <= REFERENCE_ROWS else nullcontext():
            self._tune_and_screen()
        if plan.landmarks is None and not self.solver.features.complete:
            self._go_exact()
        if self.screen is not None:
            start = self.screen.revise(self.solver)
            self.loop = Loop(self.solver, start, plan.settings)
            automatic = plan.settings.function.half_point / start.cut
            self.loop.run(automatic if plan.harshness is None else np.array([plan.harshness]))
        if plan.pilots and plan.alpha is not None:
            self._suit_gamma(plan.alpha)

    def _tune_and_screen(self) -> None:
        plan, shifted = self.plan, True
        for _ in range(ROUNDS):
            before, gamma = self.keep, self.gamma
            if plan.pilots:
                self._tune_gamma(scan=shifted)
            if self.solver is None or not np.array_equal(gamma, self.gamma):
                self._use_features(SEARCH_RANK if plan.landmarks is None else plan.landmarks)
            error = self.solver.tune(before).errors.min()
            if self.screen is None or not self.solver.features.definite:
                break
            self._settle(self.screen)
            after = self.solver.tune(self.keep).errors.min()
            shifted = not 0.5 * error <= after <= 2 * error
            if 0.9 * error <= after <= 1.1 * error:
                break

    def _settle(self, screen: Screen) -> bool:
        """Revise the kept rows until they stay, and tell whether any changed."""
        first = before = screen.keep
        screen.disputed[:] = False
        for _ in range(REVISIONS):
            earlier, before = before, screen.keep
            if np.count_nonzero(screen.revise(self.solver).keep != before) <= len(before) // 1000:
                break
            if np.array_equal(screen.keep, earlier):  # rows that accuse each other would take turns for ever
                screen.disputed, screen.keep = screen.keep != before, screen.keep & before
                break
        return bool((first != screen.keep).any())

    def _use_features(self, rank: int) -> None:
        self.solver = None  # its features may be most of the memory in use
        eligible = np.ones(len(self.gram), bool) if self.screen is None else ~self.screen.remote
        self.solver = FeatureSolver(
            Features(self.gram.at(self.gamma), eligible, rank, self.plan.seed), self.batch
        )

    def _sample(self, most: int) -> tuple[Rows, Batch]:
        kept = np.flatnonzero(self.keep)
        rows = kept[evenly(len(kept), most)]
        precision = None if self._precision is None else self._precision[rows]
        return rows, labels_batch(self._labels[rows], precision, self.plan.intercept)

    def _error(self, gamma: Any, rows: Rows, batch: Batch, rank: int, alpha: float | None = None) -> float:
        """Return a sample's leave-one-out error under this alpha, or under the best."""
        everyone = np.ones(len(rows), bool)
        solver = FeatureSolver(
            Features(self.gram.take(rows).at(gamma), everyone, rank, self.plan.seed), batch
        )
        if alpha is None:
            return float(solver.tune(everyone).errors.min())
        solver.alpha = alpha / batch.mean_precision[0]
        return deleted_error(solver, everyone)

    @one_blas_thread()
    def _tune_gamma(self, scan: bool, alpha: float | None = None) -> None:
        if scan:
            rows, batch = self._sample(SCAN_ROWS)
            gammas = [pilot * factor for pilot in self.plan.pilots for factor in SCAN]
            errors = np.array([self._error(gamma, rows, batch, SCAN_RANK, alpha) for gamma in gammas])
            # Among equals take the nearest to a pilot, whose alpha is the least extreme.
            price = (GAIN if len(rows) == self.keep.sum() else SAMPLED_GAIN) * np.abs(np.log(SCAN))
            self.gamma = gammas[np.argmin(errors * np.resize(1 + price, len(errors)))]
        rows, batch = self._sample(REFERENCE_ROWS)
        rank = min(SEARCH_RANK, self.plan.landmarks or SEARCH_RANK)
        steps = descend(lambda steps: self._error(self.gamma * 2.0**steps, rows, batch, rank, alpha))
        self.gamma = self.gamma * 2.0**steps

    def _suit_gamma(self, alpha: float) -> None:
        """Choose gamma again, now for the user's alpha."""
        self._tune_gamma(True, alpha)
        if self.plan.landmarks is not None:
            self._use_features(self.plan.landmarks)

    def _go_exact(self) -> None:
        """Finish the tuning on the whole matrix, as the landmarks did not capture it."""
        alpha, definite, solvers = self.solver.alpha, self.solver.features.definite, {}

        def error(steps: int) -> float:
            matrix = self.gram.at(self.gamma * 2.0**steps if steps else self.gamma).dense()
            first = alpha if definite else 0.1 * (matrix.std() or 1)
            solver = DualSolver(matrix, self.batch, first)
            least = tune_exactly(solver, self.keep, 3.0)
            solvers[steps] = solver.alpha
            return least

        steps = descend(error) if self.plan.pilots else 0
        if not solvers:
            error(0)
        if steps:
            self.gamma = self.gamma * 2.0**steps
        self.solver = DualSolver(self.gram.at(self.gamma).dense(), self.batch, solvers[steps])
        if self.screen is not None and self._settle(self.screen) and not definite:
            tune_exactly(self.solver, self.keep, 3.0)
