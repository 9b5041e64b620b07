"""Tells a narrow peak of the curve from a burst of bad labels: only a peak's rows predict each other."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from robuststat.regression.batch import Floats, Mask
from robuststat.regression.kernel.similarity import Gram, Rows, evenly
from robuststat.summary.statistics import NORMAL_MAD

LINKS = 3  # a suspect is linked to the suspects among this many nearest rows
FEWEST, MOST = 4, 60  # rows of a cluster that is heard, and that speak for it
STRAYS = 0.2  # this share of them may be outliers that happen to lie on the peak
UNEXPLAINED = 0.15  # of the cluster's own variance, which its deleted residuals may leave
WIDTHS = 2.0 ** np.arange(-1, 8)  # squared, in units of the squared distance between neighbours
NUGGET = 1e-3


def _smooth_rows(gram: Gram, heights: Floats, members: Mask) -> Mask:
    """Mark the members on a smooth surface through all these rows, or none if there is no such surface."""
    distances = np.maximum(gram.diagonal[:, None] + gram.diagonal - 2 * gram.dense(), 0)
    spacing = np.median(np.sort(distances[members], axis=1)[:, LINKS])
    if not spacing > 0:
        return np.zeros_like(members)
    matrices = np.exp(-distances / (spacing * WIDTHS[:, None, None])) + NUGGET * np.eye(len(gram))
    rest, members = np.ones(len(gram), bool), members.copy()
    for _ in range(1 + min(int(STRAYS * members.sum()), members.sum() - FEWEST)):
        inverse, inside = np.linalg.pinv(matrices[:, rest][:, :, rest], hermitian=True), members[rest]
        pull, diagonal = inverse @ heights[rest], inverse.diagonal(axis1=1, axis2=2)
        errors = np.sum((pull / diagonal) ** 2, axis=1) / members.sum()
        spread = np.median(np.abs(heights[members] - np.median(heights[members]))) / NORMAL_MAD
        if errors.min() < UNEXPLAINED * min(heights[members].var(), spread**2):
            return members
        stray = np.flatnonzero(members)[np.argmax((pull**2 / diagonal)[errors.argmin(), inside])]
        rest[stray] = members[stray] = False
    return np.zeros_like(members)


def find_peaks(gram: Gram, labels: Floats, suspects: Rows, credible: Rows, count: int) -> Rows:
    """Return the suspects that form smooth peaks, each heard with its `count` nearest credible rows."""
    found = [suspects[:0]]
    if len(suspects) < FEWEST or len(credible) < count:
        return found[0]
    nearest = gram.neighbours(suspects, np.r_[suspects, credible], LINKS)
    starts, places = np.nonzero(np.isin(nearest, suspects))
    ends = np.searchsorted(suspects, nearest[starts, places])
    links = coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(suspects),) * 2)
    clusters = connected_components(links, directed=False)[1]
    for cluster in np.flatnonzero(np.bincount(clusters) >= FEWEST):
        members = suspects[clusters == cluster]
        members = members[evenly(len(members), MOST)]
        around = np.unique(gram.neighbours(members, credible, count))
        rows = np.r_[members, around[evenly(len(around), MOST)]]
        heights = labels[rows] - np.median(labels[around])
        found.append(rows[_smooth_rows(gram.take(rows), heights, np.arange(len(rows)) < len(members))])
    return np.concatenate(found)
