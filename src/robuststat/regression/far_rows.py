"""The rows that the search for a core leaves out, and that must then prove themselves."""

import numpy as np

from robuststat._core import concentration
from robuststat._core.crowds import find_crowds
from robuststat._core.design import Design
from robuststat._core.segments import some
from robuststat.regression.batch import Batch, Floats, Mask

FAR = 4.0  # robust z-score of a row's distance from the centre, from which it must prove itself
FAR_SPARSE = 10.0  # the same in a mostly constant column, in units of its usual non-zero entry
HEAVY = 10.0  # a row this many times as precise, in sd, as the median one must prove itself too
REMOTE = 1e5  # robust sd from which a row would drown the others in rounding, and is never fitted
REMOTE_LABEL = 1e13  # the same for a label
SKEW_ROWS, SKEW_LEAST = 5, 25  # rows for each column, and in all, to tell a cluster from chance
MOST_FAR = 0.45  # a larger share of far rows is no cluster, but the shape of the data


class FarRows:
    """A survey of a batch's rows, for fits of some rank. The rows of a known `crowd` count as far.

    Attributes
    ----------
    far, remote : ndarray of bool
        The rows to leave out, and those of them that may never return.
    heavy : ndarray of bool or None
        Those that are left out only for their sample weight.
    starts : ndarray
        Rankings of the sample to concentrate from.
    """

    def __init__(self, batch: Batch, rank: Floats, crowd: Mask | None = None) -> None:
        self.batch, self.segments, self.crowd = batch, batch.segments, crowd
        self.heavy: Mask | None = None
        segments, spread = self.segments, batch.sample_segments.spread
        space = batch.design.variant(batch.median, batch.far_scale, True)
        self._sampled_space: Design | None = None
        distance = space.leverage(None, np.empty(segments.total))
        distance -= 1  # the intercept's part
        np.sqrt(distance, out=distance)
        # A MAD is as precise as a standard deviation from about half as many values.
        limit = concentration.student_cut(FAR, segments.sizes / 2)
        usual = batch.sample if crowd is None else self._sampled(~crowd)
        self.far, self.remote = segments.z_scores(distance, usual) > segments.spread(limit), distance > REMOTE
        self._mark_other_extremes()
        labels = (batch.sampled(batch.labels) - spread(batch.label_median)) / spread(batch.label_spread)
        starts = [np.abs(labels), batch.sampled(distance)]
        del distance
        if crowd is not None:
            self.far |= crowd
        self._columns = (batch.far_scale != 0).sum(1)
        self.starts = np.array(starts + self._mark_skewing_cluster(space, labels))
        if batch.root is not None:
            self.heavy = (batch.root > segments.spread(HEAVY * segments.medians(batch.root))) & ~self.far
            self.far |= self.heavy
        if some(self.far):
            left = segments.sizes - segments.sums(None, self.far)
            self.far &= segments.spread(left >= np.minimum(2 * rank + 2, 0.8 * segments.sizes))
        if some(self.remote):
            left = segments.sizes - segments.sums(None, self.remote)
            self.remote &= segments.spread(left > np.minimum(rank, 2))
            self.far |= self.remote

    def _sampled(self, rows: Mask) -> Mask:
        return rows if self.batch.sample is None else rows & self.batch.sample

    def _mark_other_extremes(self) -> None:
        """Add the rows that dwarf the usual non-zero entry of a mostly constant column, or the labels."""
        batch, segments = self.batch, self.segments
        if some(sparse := batch.sparse_scale != 0):
            space = batch.design.variant(batch.median, batch.sparse_scale, False)
            squares = space.leverage(None, np.empty(segments.total))
            self.far |= squares > segments.spread(FAR_SPARSE**2 + 2 * sparse.sum(1))
            self.remote |= squares > REMOTE**2
        if some(absurd := np.abs(batch.y) > REMOTE_LABEL):  # one that has a level to itself would be fitted
            few = segments.sums(None, absurd) < MOST_FAR * segments.sizes / 2
            self.remote |= absurd & segments.spread(few)

    def _mark_skewing_cluster(self, space: Design, labels: Floats) -> list[Floats]:
        """Add the rows far along the most skewed direction. Return a ranking along another, if any."""
        batch, segments, columns = self.batch, self.segments, self._columns
        use = self._sampled(~self.far)
        self._roomy = (
            (columns > 0) & (segments.sums(None, use) > SKEW_ROWS * columns) & (segments.sizes >= SKEW_LEAST)
        )
        if not some(self._roomy):
            return []
        self._sampled_space, used = batch.sampled(space), batch.sampled(use)
        direction, joint = concentration.skew(self._sampled_space, used, labels.clip(-FAR, FAR), self._roomy)
        z = segments.z_scores(space.residuals(direction, None, np.empty(segments.total)), use)
        # A large cluster inflates the MAD that should expose it, so measure again without it.
        z = segments.z_scores(z, use & (z < FAR / 2))
        if some(new := np.abs(z, out=z) > FAR):
            credible = segments.sums(None, new | self.far) < MOST_FAR * segments.sizes
            self.far |= new & segments.spread(credible & self._roomy & (columns > 1))
        spread = batch.sample_segments.spread
        joint -= spread(batch.sample_segments.medians(joint, used))
        # A segment without room repeats its first start, so that its fit does not depend on its neighbours.
        return [np.abs(np.where(spread(self._roomy), joint, labels))]

    def crowd_in(self, core: Mask) -> Mask | None:
        """Return the rows, if any, that crowd one spot of X and so may have captured this core.

        Any fit through that spot fits them all, so they make up much of a core whether or not they are right.
        """
        batch, segments = self.batch, self.segments
        if self._sampled_space is None:
            return None
        keys = np.array([self.starts[1], batch.sampled(batch.y)])
        spots, radii = find_crowds(self._sampled_space, batch.sampled(core), keys, self._roomy)
        if not some(radii > 0):
            return None
        squares = batch.design.variant(spots, batch.far_scale, False).leverage(None, np.empty(segments.total))
        return squares < segments.spread(radii)
