"""Algorithm 6 of Greenberg (2016). Arrays have a row for each fold, so all folds advance in one product."""

from dataclasses import dataclass

import numpy as np

from robuststat.regression.batch import Floats, Mask
from robuststat.regression.impatient.constraints import Region
from robuststat.regression.impatient.losses import Loss, ratio, row_dots
from robuststat.regression.impatient.spaces import Space

PATIENCE = 10  # steps without a gain, or half of all steps so far if that is more
EVEN = 10.0  # step lengths within this factor show a well-conditioned problem, which has no plateaus
EXACT = 1e-20  # the share of the first error that is only rounding


@dataclass(frozen=True)
class Schedule:
    """How to step and when to stop. A `patience` of None adapts to the problem."""

    tol: float
    max_iter: int
    patience: int | None
    conjugate: bool


@dataclass(frozen=True)
class Result:
    """The average of the folds' models, and how it did on held-out rows."""

    parameters: Floats
    held_out: Floats  # each row's score from the folds that did not train on it
    fold_weights: Floats
    errors: Floats  # the mean held-out loss at the start and after each step
    error: float  # that of the point chosen
    converged: bool


class Descent:
    """Descends on each fold's training rows, and keeps the point at which the held-out loss is least."""

    def __init__(
        self, space: Space, loss: Loss, y: Floats, weights: Floats, train: Mask, test: Mask,
        start: Floats, region: Region | None,
    ) -> None:  # fmt: skip
        self.space, self.loss, self.y, self.region, self.test = space, loss, y, region, test
        self.training = train * (weights / weights.sum())
        self.testing = test * weights
        self.held = np.flatnonzero(self.testing)
        self.held_y = y[self.held % len(y)]
        self.held_weights = self.testing.ravel()[self.held][None] / (self.testing.sum() or 1)

        first = start[None] if region is None else region.project(start[None])
        self.parameters = np.repeat(first, len(train), axis=0)
        self.scores = np.repeat(space.scores(first) if first.any() else np.zeros((1, len(y))), len(train), 0)
        if space.intercept:
            shift = loss.shift(y, self.scores, self.training)
            self.parameters[:, -1] += shift
            self.scores += shift[:, None]
        self.direction, self.ascent = np.zeros_like(self.parameters), np.zeros_like(self.parameters)
        self.steepness, self.length = np.zeros(len(train)), np.zeros(len(train))

    def _held_out(self, scores: Floats) -> Floats:
        return scores.ravel()[self.held][None]

    def _error(self, held_out: Floats) -> float:
        return float(row_dots(self.held_weights, self.loss.value(self.held_y, held_out))[0])

    def _next_move(self, conjugate: bool) -> tuple[Floats, Floats, float]:
        """Return each fold's change in parameters and in scores, and about what training gains by it."""
        region, here = self.region, self.parameters
        gradient, ascent = self.space.gradient(self.training * self.loss.slope(self.y, self.scores))
        if region is not None:
            if not self.length.any():
                self.length = self.loss.step(self.y, self.scores, self.space.scores(-ascent), self.training)
            trial = np.where(self.length > 0, self.length, 1)[:, None]
            ascent = (here - region.project(here - trial * ascent)) / trial

        # Polak and Ribiere's rule, which falls back on steepest descent by itself.
        along = gradient if region is None else ascent
        memory = np.maximum(ratio(row_dots(along, ascent - self.ascent), self.steepness), 0) * conjugate
        direction = memory[:, None] * self.direction - ascent
        if region is not None:
            direction = (region.project(here + trial * direction) - here) / trial
        direction = np.where(row_dots(gradient, direction)[:, None] < 0, direction, -ascent)
        self.direction, self.ascent, self.steepness = direction, ascent, row_dots(along, ascent)

        change = self.space.scores(direction)
        length = self.length = self.loss.step(self.y, self.scores, change, self.training)
        if region is not None:
            length = np.minimum(length, trial[:, 0] * region.room(here, trial * direction))
        change *= length[:, None]
        return (
            length[:, None] * direction,
            change,
            float(-0.5 * (length * row_dots(gradient, direction)).mean()),
        )

    def run(self, schedule: Schedule) -> Result:
        """Step until the held-out loss stops falling."""
        held_out = self._held_out(self.scores)
        best, best_scores, best_held_out = self.parameters, self.scores, held_out
        errors, lengths, idle, converged = [], [], 0, not self.held.size
        for step in range(0 if converged else schedule.max_iter):
            self.loss.adapt(held_out[0] - self.held_y)
            least = self._error(best_held_out)
            if not step:
                errors.append(least)
            move, change, gain = self._next_move(schedule.conjugate)
            held_change = self._held_out(change)
            # The validated step: a step that overshoots may still have a part worth taking.
            part = min(self.loss.step(self.held_y, held_out, held_change, self.held_weights)[0], 1)
            error = self._error(held_out + part * held_change)
            if error < least:
                best, best_scores = self.parameters + part * move, self.scores + part * change
                best_held_out = held_out + part * held_change
            self.parameters, self.scores = self.parameters + move, np.add(self.scores, change, out=change)
            held_out = held_out + held_change
            errors.append(error if part == 1 else self._error(held_out))

            enough = schedule.tol * abs(least)
            idle = 0 if least - errors[-1] > enough else idle + 1
            lengths.append(self.length.mean())
            patience = schedule.patience or max(PATIENCE, step // 2)
            if (
                schedule.patience is None
                and step > 1
                and gain < enough
                and max(lengths) < EVEN * min(lengths)
            ):
                patience = 1
            if converged := idle >= patience or gain <= EXACT * abs(errors[0]):
                break

        shares = self._fold_weights(best_scores)
        times = self.test.sum(axis=0)
        held_out = np.where(
            times, (best_scores * self.test).sum(axis=0) / np.maximum(times, 1), shares @ best_scores
        )
        average = shares @ best
        if self.region is not None:  # the region is convex, so this only removes rounding
            average = self.region.project(average[None])[0]
        return Result(average, held_out, shares, np.array(errors), self._error(best_held_out), converged)

    def _fold_weights(self, scores: Floats) -> Floats:
        """Weigh the folds by the share of their held-out loss under the best constant that they remove."""
        # Each fold's held-out rows, padded with rows of no weight.
        rows = np.argsort(~self.test, axis=1, kind="stable")[:, : max(self.test.sum(axis=1).max(), 1)]
        y, weights, flat = self.y[rows], np.take_along_axis(self.testing, rows, 1), np.zeros(rows.shape)
        baseline = row_dots(weights, self.loss.value(y, flat + self.loss.shift(y, flat, weights)[:, None]))
        errors = row_dots(weights, self.loss.value(y, np.take_along_axis(scores, rows, 1)))
        explained = np.maximum(ratio(baseline - errors, baseline), 0)
        if not explained.any():
            explained = self.training.any(axis=1) + EXACT
        return explained / explained.sum()
