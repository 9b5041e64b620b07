"""Algorithm 6 of Greenberg (2016). Arrays have a row for each fold, so all folds advance in one product."""

from dataclasses import dataclass

import numpy as np

from robuststat.regression.batch import Floats, Mask
from robuststat.regression.impatient.constraints import Region
from robuststat.regression.impatient.losses import Loss, ratio, row_dots
from robuststat.regression.impatient.spaces import Space

PATIENCE = 10  # steps without a gain, or half of all steps so far if that is more
EVEN = 10.0  # step lengths within this factor show a well-conditioned problem, which has no plateaus
TRIAL_STEPS = 50  # in which to overtake a rival
MILESTONE_GROWTH = 1.4  # the steps that are remembered are this factor apart
EXACT = 1e-20  # the share of the first error that is only rounding


@dataclass(frozen=True)
class Schedule:
    """How to step and when to stop. A `patience` of None adapts to the problem."""

    tol: float
    max_iter: int
    patience: int | None
    conjugate: bool


@dataclass(frozen=True)
class Point:
    """Every fold's parameters, and their scores on the folds' held-out rows, end to end."""

    parameters: Floats
    held_out: Floats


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
        self.held = np.flatnonzero(test)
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

    def _adapt(self, point: Point) -> None:
        self.loss.adapt((point.held_out - self.held_y)[self.held_weights > 0])

    def _error(self, point: Point) -> float:
        return float(row_dots(self.held_weights, self.loss.value(self.held_y, point.held_out))[0])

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

    def _validated(self, origin: Point, goal: Point) -> Point:
        """Return the point between two others with the least held-out loss."""
        change = goal.held_out - origin.held_out
        part = min(self.loss.step(self.held_y, origin.held_out, change, self.held_weights)[0], 1)
        move = goal.parameters - origin.parameters
        return Point(origin.parameters + part * move, origin.held_out + part * change)

    def run(self, schedule: Schedule, rival: float = np.inf) -> Result:
        """Step until the held-out loss stops falling, or has long been above a rival's."""
        best = here = Point(self.parameters, self._held_out(self.scores))
        if not self.held_weights.any():
            return self._average(best, [0.0], True)
        self._adapt(here)
        errors, milestones, lengths, idle = [self._error(here)], [here], [], 0
        for step in range(1, schedule.max_iter + 1):
            self._adapt(here)
            least = self._error(best)
            move, change, gain = self._next_move(schedule.conjugate)
            self.parameters = self.parameters + move
            self.scores += change
            last, here = here, Point(self.parameters, self._held_out(self.scores))
            errors.append(self._error(here))
            # A step that overshoots may still have a part worth taking.
            if self._error(part := self._validated(last, here)) < least:
                best = part
            if schedule.conjugate and step >= MILESTONE_GROWTH ** (len(milestones) - 1):
                milestones.append(here)

            enough = schedule.tol * max(abs(least), self.space.resolution * abs(errors[0]))
            idle = 0 if least - errors[-1] > enough else idle + 1
            lengths.append(self.length.mean())
            smooth = step > 2 and gain < enough and max(lengths) < EVEN * min(lengths)
            patience = schedule.patience or (1 if smooth else max(PATIENCE, step // 2))
            beaten = step >= TRIAL_STEPS and least > rival
            if converged := idle >= patience or gain <= EXACT * abs(errors[0]) or beaten:
                break

        # Conjugate steps are too long to stop between. Ridge's answer is close to a blend of their ends.
        for milestone in 2 * milestones if schedule.conjugate else ():
            best = self._validated(best, milestone)
        return self._average(best, errors, converged)

    def _average(self, best: Point, errors: list[float], converged: bool) -> Result:
        scores = np.zeros(self.scores.shape)
        scores.ravel()[self.held] = best.held_out[0]
        shares = self._fold_weights(scores)
        average = (shares @ best.parameters)[None]
        if self.region is not None:  # the region is convex, so this only removes rounding
            average = self.region.project(average)
        times = np.bincount(self.held % len(self.y), minlength=len(self.y))
        held_out = scores.sum(axis=0) / np.maximum(times, 1)
        if not times.all():
            held_out = np.where(times, held_out, self.space.scores(average)[0])
        return Result(average[0], held_out, shares, np.array(errors), self._error(best), converged)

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
