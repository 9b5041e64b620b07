"""Weighted, penalised least squares for a block of regressions."""

import numpy as np

from robuststat._core import cholesky, reweighting
from robuststat._core.design import NARROW_WIDTH, Design
from robuststat._core.segments import some
from robuststat.regression.batch import Floats, Mask

REMEMBER = 20_000  # entries of a design, from which comparing weights is cheaper than a pass
COLUMNS_PER_STEP = 24  # new normal equations cost about one step of conjugate gradients for this many columns
FEWEST_STEPS = 6  # that are likely to be needed
SETTLED = 1e-7  # the error left by the steps, over all coefficients together, in standard errors
LEAST_KEPT = 0.125  # of each weight; the old equations then understate no error by more than its inverse
# A wide fit keeps its leverage under a penalty that takes away so few degrees of freedom, in all and for each
# row. The second is about how far a robustness weight can then be off.
SLIGHT, SLIGHT_PER_ROW = 0.25, 5e-5


class LeastSquares:
    """Solves ``min sum(weights * (y - A @ coef)**2) + coef @ penalty @ coef`` for each segment.

    Methods update only the `active` segments, and return buffers that the next call overwrites.
    `rotated` says that the penalised columns are an arbitrary rotation of others, whose sums of squares
    span that ratio; the strengths to try then depend only on what a rotation leaves alone.
    """

    def __init__(self, design: Design, y: Floats, rotated: float | None = None) -> None:
        self.rotated = rotated
        self.design, self.y, self.segments = design, y, design.segments
        count, width = self.segments.count, design.width
        self.penalty: Floats | None = None
        self._gathered: tuple[Floats, Mask] | None = None  # the labels and rows that gram and moment sum
        self._factored: tuple[Floats | None, Floats] | None = None  # the factor's penalty and weights
        self._studentized: Mask | None = None  # the rows of the unpenalised fit that gave `last_leverage`
        self._behind = False  # whether `adjust` has since moved to other weights
        self.gram, self.factor = np.zeros((count, width, width)), np.zeros((count, width, width))
        self.moment, self.coef, self.dof = np.zeros((count, width)), np.zeros((count, width)), np.zeros(count)
        self.residuals, self.last_leverage = np.zeros(len(y)), np.zeros(len(y))

    def gather(self, weights: Floats, active: Mask | None = None) -> None:
        """Form the normal equations. From one set of rows to another, they are updated."""
        last, self._gathered = self._gathered, None
        if self.segments.count > 1 or weights.size * self.design.width <= REMEMBER:
            self.design.gram(weights, self.y, self.gram, self.moment, active)
        elif active is None or active[0]:
            rows = weights == 1
            plain = not some(rows ^ (weights != 0))
            before = last[1] if plain and last is not None and last[0] is self.y else None
            if before is None or some(before ^ rows):
                self.design.gram(weights, self.y, self.gram, self.moment, None, before)
            self._gathered = (self.y, rows) if plain else None

    def _factorize(self, weights: Floats | None, active: Mask | None) -> None:
        if weights is not None:
            self.gather(weights, active)
        cholesky.solve(self.segments, self.gram, self.penalty, self.moment, self.factor, self.coef, active)
        self._factored, self._behind = None, False

    def solve(self, weights: Floats | None, active: Mask | None = None) -> Floats:
        """Fit and return the residuals. Without weights, reuse the last normal equations."""
        self._factorize(weights, active)
        return self.design.residuals(self.coef, self.y, self.residuals, active)

    def adjust(self, weights: Floats, active: Mask | None = None) -> Floats:
        """Do as `solve` does, but perhaps without bringing `gram` and `factor` up to date."""
        steps, last = self.design.width // COLUMNS_PER_STEP, self._factored
        # Each pass over a remote design costs a round trip, whatever it computes.
        if steps < FEWEST_STEPS or self.segments.count > 1 or not isinstance(self.design, Design):
            return self.solve(weights, active)
        if active is not None and not active[0]:
            return self.residuals
        near = last is not None and last[0] is self.penalty and not some(weights < LEAST_KEPT * last[1])
        self._behind = near and self._descend(weights, steps)
        if not self._behind:
            self.solve(weights)
            self._factored = self.penalty, weights.copy()
        return self.residuals

    def _descend(self, weights: Floats, steps: int) -> bool:
        """Go to the fit by conjugate gradients, preconditioned by the factor. Tell whether they got there."""
        design, moved = self.design, np.empty_like(self.residuals)
        gradient = design.gradient(self.coef, self.y, weights, self.residuals) - self._pull(self.coef)
        goal = SETTLED**2 * np.einsum("i,i,i", weights, self.residuals, self.residuals) / len(weights)
        direction, last_size = np.zeros_like(gradient), np.inf
        for left in range(steps, -1, -1):
            step = self._step(gradient)
            size = (gradient * step).sum()
            if not size > goal or not size * (size / last_size) ** left <= goal:  # there, or too slow
                break
            direction, last_size = step + size / last_size * direction, size
            push = design.gradient(direction, None, weights, moved) + self._pull(direction)
            length = size / (direction * push).sum()
            self.coef += length * direction
            self.residuals -= length * moved
            gradient -= length * push
        return bool(size <= goal)

    def _pull(self, coef: Floats) -> Floats | float:
        """Return ``penalty @ coef``, with 0 for the dropped columns."""
        if self.penalty is None:
            return 0.0
        return np.nan_to_num(np.einsum("kij,kj->ki", self.penalty, coef), nan=0.0)

    def _step(self, gradient: Floats) -> Floats:
        step = np.empty_like(gradient)
        cholesky.solve(self.segments, None, None, gradient, self.factor, step, None)
        return step

    def leverage(self, weights: Floats, active: Mask | None = None) -> Floats:
        """Return the deleted leverage in the last fit, which had these weights, and update `dof`."""
        if self._behind and (active is None or active[0]):
            self.gather(weights)
            cholesky.solve(self.segments, self.gram, self.penalty, None, self.factor, None, None)
            self._factored, self._behind = (self.penalty, weights.copy()), False
        before, self._studentized = self._studentized, None
        lost = self._freedom_lost() if before is not None and np.array_equal(before, weights) else np.inf
        if lost < min(SLIGHT, SLIGHT_PER_ROW * len(weights)):
            self.dof -= lost
            return self.last_leverage
        self.design.apply(None, None, None, self.factor, self.last_leverage, active, weights)
        reweighting.delete_leverage(self.segments, self.last_leverage, weights, self.dof, active)
        return self.last_leverage

    def _freedom_lost(self) -> float:
        """Return the degrees of freedom that a diagonal penalty takes away, or else infinity or NaN."""
        if self.penalty is None:
            return 0.0
        strength = self.penalty[0].diagonal()
        if np.count_nonzero(self.penalty != 0) > np.count_nonzero(strength):
            return np.inf
        return float(np.einsum("ij,ij,j", self.factor[0], self.factor[0], strength))

    def studentize(self, weights: Floats, out: Floats, active: Mask | None = None) -> Floats:
        """Fit, and fill `out` with each row's error when it is left out, over that error's relative sd."""
        residuals, leverage = self.residuals, self.last_leverage
        self._factorize(weights, active)
        self.design.apply(self.coef, self.y, residuals, self.factor, leverage, active, weights)
        reweighting.delete_leverage(self.segments, leverage, weights, self.dof, active)
        plain = self.penalty is None and self._gathered is not None and self.design.width > NARROW_WIDTH
        self._studentized = weights == 1 if plain else None
        ones = np.ones(self.segments.count)
        return reweighting.badness(self.segments, residuals, weights, leverage, ones, None, None, out, active)

    def refine(self, weights: Floats) -> None:
        """Win back the digits that forming the normal equations lost."""
        gradient = np.empty_like(self.coef)
        self.design.gram(weights, self.residuals, None, gradient)
        self.coef += self._step(gradient - self._pull(self.coef))
        self.design.residuals(self.coef, self.y, self.residuals)
