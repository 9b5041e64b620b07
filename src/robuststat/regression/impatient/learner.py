"""One fit to one vector of labels: choose a space, descend, and screen the rows."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robuststat import penalties
from robuststat._core.segments import Segments
from robuststat.regression.batch import FARTHEST, Batch, Floats, Mask
from robuststat.regression.impatient.capture import looks_captured
from robuststat.regression.impatient.columns import Columns
from robuststat.regression.impatient.constraints import Region
from robuststat.regression.impatient.descent import Descent, Schedule
from robuststat.regression.impatient.losses import Loss, Squared, ratio
from robuststat.regression.impatient.screening import MAX_FITS, Screening, least_scale, noise
from robuststat.regression.impatient.spaces import (
    Kernel,
    KernelSpace,
    LinearSpace,
    Space,
    kernel_matrix,
    scaled,
)
from robuststat.regression.linear import LinearSolver, Shrinkage
from robuststat.regression.loop import Settings
from robuststat.regression.start import CUT
from robuststat.regression.tuning import Folds
from robuststat.summary.rules import ImpactClipping
from robuststat.weights import WeightFunction

UNEVEN = 2.0  # columns whose spreads differ by more than this factor are tried as they are, too
SEARCH_COLUMNS = 64  # up to here the search for a clean core costs no more than the descent
RESCUE_COLUMNS = 1000  # up to here it is made after all if the fit looks captured, given two rows a column
KERNEL_NOISE = 0.05  # of the labels' spread: a kernel's error at the edge of the data is no outlier
EXTREME = 1.25  # a label is extreme beyond this many times the cut, on the scale of all labels
WITNESSES = 3  # fewer extreme labels cannot vouch for each other
FORESEEN = 0.5  # the held-out score from which an extreme label counts as foreseen
GAMMAS = (0.1, 0.5, 2.5, 12.5, 62.5)  # over the total variance of the features
TUNED = ("rbf", "laplacian")
UNSHIFTED = ("chi2", "additive_chi2", "cosine")  # kernels for which the origin has a meaning


@dataclass(frozen=True)
class Plan:
    """A user's checked choices. None stands for "auto"."""

    schedule: Schedule
    intercept: bool
    standardize: bool | None
    region: Region | None
    kernel: Any
    gamma: float | None
    kernel_params: dict[str, Any]
    screen: bool


class Learner:
    """A solver for the reweighting loop. Its residuals are held-out ones."""

    def __init__(self, X: Any, precision: Floats, folds: Folds, plan: Plan) -> None:
        self.X, self.plan, self.segments = X, plan, Segments([len(precision)], 1)
        self.precision = precision / precision.max()
        self.train, self.test = (np.array(masks) for masks in zip(*folds, strict=True))
        self.far = self.ignored = precision == 0
        if plan.kernel != "precomputed":
            self.columns = Columns(X, self.precision, plan.screen)
            self.far, self.ignored = self.columns.far | self.far, self.columns.remote | self.ignored
        self.residuals, self.root = np.empty(len(precision)), np.sqrt(self.precision / self.precision.mean())

    def admit_far_classes(self, codes: Any) -> None:
        """Trust the far rows of a class that has mostly such rows: being far is what marks it."""
        counted = ~self.ignored
        mostly = np.bincount(codes, self.far & counted) > 0.5 * np.bincount(codes, counted)
        self.far = self.far & ~(mostly[codes] & counted)

    def _units(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return the centres and spreads. Only rows set aside change them, so that most fits scan X once."""
        counted = self.precision * (weights > 0.01 * self.precision)
        centred = self.plan.intercept or bool(self.plan.kernel)
        return self.columns.units(counted if counted.any() else weights, centred)

    def _spaces(self, weights: Floats) -> Iterator[Space]:
        """Yield the spaces that validation chooses from."""
        plan = self.plan
        if plan.kernel == "precomputed":
            yield KernelSpace(self.X, weights, plan.intercept, {})
            return
        centre, spread = self._units(weights)
        uneven = spread.max() > UNEVEN * spread.min(initial=np.inf, where=spread > 0)
        both = plan.standardize is None and uneven
        for standardize in (True, False) if both else (plan.standardize is not False,):
            if plan.kernel is None:
                yield LinearSpace(self.X, centre, spread, standardize, plan.intercept, self.ignored)
                continue
            scale = ratio(np.ones_like(spread), spread) if standardize else np.ones_like(spread)
            shifted = standardize and plan.kernel not in UNSHIFTED
            origin = centre * (shifted or plan.kernel in TUNED)
            rows, size = scaled(self.X, origin, scale), spread * scale
            total = float(size.sum() if plan.kernel == "laplacian" else size @ size) or 1
            gammas = [factor / total for factor in (GAMMAS if plan.kernel in TUNED else (1,))]
            for gamma in gammas if plan.gamma is None else [plan.gamma]:
                kept = {"gamma_": gamma, "centre_": origin, "feature_scale_": scale}
                kernel = Kernel(plan.kernel, gamma, plan.kernel_params)
                yield KernelSpace(kernel_matrix(kernel, rows, self.ignored), weights, plan.intercept, kept)

    def solve(self, weights: Floats, active: Mask | None = None) -> Floats:
        """Descend in each space, and keep the best model."""
        weights, best, least = weights * self.precision, None, np.inf
        for space in self._spaces(weights):
            start, region = np.zeros(space.width), None
            if isinstance(space, LinearSpace):
                if self.prior is not None:
                    start[:-1] = self.prior / self.unit / space.scale
                if self.plan.region is not None:
                    region = self.plan.region.rescaled(space.scale * self.unit)
            descent = Descent(space, self.loss, self.y, weights, self.train, self.test, start, region)
            result = descent.run(self.plan.schedule, np.inf if best is None else best.error)
            # A loss may have adapted since the best was found, so both are judged by its present form.
            if best is not None:
                scored = weights * self.test.any(axis=0)
                least, error = (scored @ self.loss.value(self.y, r.held_out) for r in (best, result))
            if best is None or error < least:
                best, self.result, self.model = result, result, space.model(result.parameters, self.unit)
            del space, descent  # one kernel matrix at a time
        errors = self.y - self.result.held_out
        if self.plan.intercept:  # outliers on one side drag the intercept, and so hide
            errors -= np.median(errors[~self.far])
        return np.multiply(errors, self.root, out=self.residuals)

    def leverage(self, weights: Floats, active: Mask | None = None) -> Floats:
        """Return zeros: held-out residuals are already free of a row's own pull."""
        return np.zeros(len(weights))

    def _attributes(self, weights: Floats, origin: float = 0, settled: bool = True) -> dict[str, Any]:
        result, first = self.result, self.result.errors[:1].sum()
        model = self.model | {"intercept_": self.model["intercept_"] + origin}
        if self.plan.region is not None:
            model["coef_"] = model["coef_"].clip(self.plan.region.lower, self.plan.region.upper)
        return model | {
            "robustness_weights_": weights,
            "fold_weights_": result.fold_weights,
            "cv_errors_": result.errors / (abs(first) or 1),
            "cv_gain_": float((first - result.error) / (abs(first) or 1)),
            "n_iter_": max(len(result.errors) - 1, 1),
            "converged_": bool(result.converged and settled),
        }

    def fit_scores(self, y: Floats, loss: Loss, prior: Floats | None, trusted: Any = True) -> dict[str, Any]:
        """Fit under a loss whose scores need not be in the units of `y`, so that residuals mean nothing."""
        weights = (~self.far & trusted).astype(np.float64)
        self.y, self.loss, self.prior, self.unit = np.where(weights, y, y[weights.argmax()]), loss, prior, 1.0
        self.solve(weights)
        return self._attributes(weights)

    def _foreseeable(self, sides: Floats) -> Mask:
        """Mark the rows whose side, -1 or 1, the features foretell: a rare level or a peak is real."""
        helper = copy(self)
        helper.plan = replace(self.plan, region=None, schedule=replace(self.plan.schedule, tol=0.01))
        helper.fit_scores(sides, Squared(), None)
        return helper.result.held_out * sides > FORESEEN

    def _marginal_start(self, deviations: Floats, floor: float) -> Floats:
        """Return weights that leave out far rows and extreme labels."""
        scale, cut = noise(deviations[~self.far], floor)
        extreme = ~self.far & (np.abs(deviations) > EXTREME * cut * scale)
        if extreme.sum() >= WITNESSES:
            extreme &= ~self._foreseeable(np.sign(deviations) * extreme)
        return (~self.far & ~extreme).astype(np.float64)

    def _searched_start(self, y: Floats) -> tuple[Floats, Mask, Mask]:
        """Return the weights of the ridge estimators' robust start, the far rows, and those to bar."""
        rows = np.flatnonzero(~self.ignored)
        precision = self.precision[rows] if np.ptp(self.precision[rows]) else None
        batch = Batch(
            self.X, y[rows], Segments([len(rows)], 1),
            rows=rows, precision=precision, intercept=self.plan.intercept
        )  # fmt: skip
        start = LinearSolver(batch, Shrinkage(penalties.resolve("ridge"), "sd", None)).start(True, True)
        weights, far = np.zeros(len(y)), self.far.copy()
        weights[rows] = start.weights
        far[rows] |= start.far
        return weights, self.far, self.ignored | (far & (weights == 0))

    def _needs_search(self, weights: Floats) -> bool:
        kept = (weights > 0.5) & ~self.far
        if self.X.shape[1] > min(RESCUE_COLUMNS, kept.sum() / 2):
            return False
        space = LinearSpace(self.X, *self._units(weights * self.precision), True, False, ~kept)
        return looks_captured(space, self.y, self.residuals, kept)

    def fit_labels(
        self, y: Floats, loss: Loss, prior: Floats | None, function: WeightFunction, harshness: float | None
    ) -> dict[str, Any]:
        """Fit under a loss of the residuals, and reweight the rows by them."""
        usual = y[~self.far]
        middle = float(np.median(usual))
        distance, origin = np.abs(usual - middle), middle if self.plan.intercept else 0.0
        spread = float(np.median(distance[distance > 0])) if distance.any() else abs(middle) or 1.0
        self.loss, self.prior, self.unit = loss, prior, max(spread, abs(middle - origin))
        with np.errstate(over="ignore"):
            self.y = ((y - origin) / self.unit).clip(-FARTHEST, FARTHEST)
        if not self.plan.screen:
            self.solve(weights := (~self.far).astype(np.float64))
            return self._attributes(weights, origin)

        floor = max(least_scale(usual), KERNEL_NOISE * spread * bool(self.plan.kernel)) / self.unit

        def screen(weights: Floats, far: Mask, barred: Mask) -> Screening:
            loop = Screening(self, weights, far, barred, floor, Settings(function, MAX_FITS))
            loop.run(np.array([function.half_point / CUT if harshness is None else harshness]))
            return loop

        searchable = isinstance(self.X, np.ndarray) and self.X.dtype.kind == "f" and self.plan.kernel is None
        if searchable and self.X.shape[1] <= SEARCH_COLUMNS:
            loop = screen(*self._searched_start(y))
        else:
            deviations = self.y - (middle - origin) / self.unit
            weights = self._marginal_start(deviations, max(floor, 0.5 * spread / self.unit * distance.any()))
            loop = screen(weights, self.far, self.ignored)
            if searchable and self._needs_search(loop.weights):
                loop = screen(*self._searched_start(y))
        return self._attributes(loop.weights, origin, bool(loop.converged[0]))


def plausible(y: Floats, counted: Mask) -> Mask:
    """Mark the labels that Impact Clipping leaves alone."""
    lower, upper = ImpactClipping(core=0.5).bounds(y[counted])
    return (lower <= y) & (y <= upper)
