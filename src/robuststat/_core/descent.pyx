"""Descent on ``|y - X @ b|**2 / 2 + l2 * |b|**2 / 2`` plus a group or a fused norm.

Both kernels take the residuals r = y - X @ b, and update b and r in place.
"""

import numpy as np

from libc.math cimport INFINITY, fabs, sqrt
from scipy.linalg.cython_blas cimport daxpy, ddot

cdef enum:
    NEWTON_STEPS = 60


cdef inline double dot(int n, const double* x, const double* y) noexcept nogil:
    """x @ y"""
    cdef int one = 1
    return ddot(&n, <double*>x, &one, <double*>y, &one)


cdef inline void add(int n, double factor, const double* x, double* y) noexcept nogil:
    """y += factor * x"""
    cdef int one = 1
    daxpy(&n, &factor, <double*>x, &one, y, &one)


cdef int check(const double[::1, :] X, Py_ssize_t rows, Py_ssize_t columns) except -1:
    if X.shape[0] != rows or X.shape[1] != columns or not 0 < rows < 2147483647 or columns == 0:
        raise ValueError("X must have a row for each residual and a column for each coefficient.")
    return 0


cdef double block_norm(
    const double* pull, const double* squares, Py_ssize_t size, double l1, double l2
) noexcept nogil:
    """Solve |pull / ((squares + l2) * t + l1)| = 1. The reciprocal is concave, so Newton rises to the root."""
    cdef double t = 0, total, slope, term, step, below
    cdef Py_ssize_t j
    for _ in range(NEWTON_STEPS):
        total = slope = 0
        for j in range(size):
            below = (squares[j] + l2) * t + l1
            term = (pull[j] / below) ** 2
            total += term
            slope += term * (squares[j] + l2) / below
        if total <= 1 or slope <= 0:
            break
        step = total * (sqrt(total) - 1) / slope
        t += step
        if step <= 1e-15 * t:
            break
    return t


def sweep_groups(
    const double[::1, :] X not None, const double[::1] squares not None, const Py_ssize_t[::1] edges not None,
    const double[::1] l1 not None, double l2, double[::1] b not None, double[::1] r not None, Py_ssize_t sweeps,
):
    """Minimise exactly over each group in turn. After the first sweep, groups at zero stay there.

    Group g is columns edges[g]:edges[g + 1], which must be orthogonal and have these sums of squares.
    Its penalty is l1[g] times its Euclidean norm.
    """
    cdef Py_ssize_t sweep, g, j, first, last, n = r.shape[0], p = b.shape[0]
    check(X, n, p)
    if squares.shape[0] != p or edges.shape[0] != l1.shape[0] + 1:
        raise ValueError("squares, edges and l1 do not match the columns.")
    if edges[0] != 0 or edges[l1.shape[0]] != p or (np.diff(edges) <= 0).any():
        raise ValueError("edges must rise from 0 to the number of columns.")
    cdef double[::1] pull = np.empty(p)
    cdef double t, new
    cdef bint active
    with nogil:
        for sweep in range(sweeps):
            for g in range(l1.shape[0]):
                first, last, active = edges[g], edges[g + 1], sweep == 0
                for j in range(first, last):
                    active |= b[j] != 0
                if not active:
                    continue
                for j in range(first, last):
                    pull[j] = dot(n, &X[0, j], &r[0]) + squares[j] * b[j]
                t = block_norm(&pull[first], &squares[first], last - first, l1[g], l2)
                for j in range(first, last):
                    new = pull[j] * t / ((squares[j] + l2) * t + l1[g])
                    if new != b[j]:
                        add(n, b[j] - new, &X[0, j], &r[0])
                        b[j] = new


cdef struct Move:
    Py_ssize_t first, last
    double sign, slope


cdef inline double rate(double value, double sign) noexcept nogil:
    """The slope of |value + sign * t| as t leaves zero."""
    return -1 if value * sign < 0 else 1


cdef Move steepest(
    const double* pull, const double* slack, const double* b, Py_ssize_t p, double l1, double fusion
) noexcept nogil:
    """Find the stretch of coefficients whose common rise or fall lowers the objective fastest.

    Any direction is a sum of such moves, and its slope the sum of theirs. So if none descends, b is optimal.
    """
    cdef Move best = Move(0, 0, 0, 0)
    cdef Py_ssize_t j, side, first = 0
    cdef double sign, running, opening, slope
    for side in range(2):
        sign, running = 1 - 2 * side, INFINITY
        for j in range(p):
            opening = fusion * rate(b[j] - b[j - 1], sign) if j else 0
            if opening < running:
                running, first = opening, j
            running += l1 * rate(b[j], sign) - sign * pull[j] + slack[j]
            slope = running + (fusion * rate(b[j] - b[j + 1], sign) if j + 1 < p else 0)
            if slope < best.slope:
                best = Move(first, j, sign, slope)
    return best


cdef double shift(double* b, Py_ssize_t p, Move move, double step, bint zero_is_kink) noexcept nogil:
    """Move a stretch by `step`, or to the first kink, where it lands exactly. Return how far it went."""
    cdef double source = INFINITY, target = 0, gap
    cdef Py_ssize_t j, side, other
    for j in range(move.first, move.last + 1):
        gap = -b[j] * move.sign
        if zero_is_kink and 0 < gap <= step:
            step, source = gap, b[j]
    for side in range(2):
        j = move.last if side else move.first
        other = j + 1 if side else j - 1
        if 0 <= other < p:
            gap = (b[other] - b[j]) * move.sign
            if 0 < gap <= step:
                step, source, target = gap, b[j], b[other]
    for j in range(move.first, move.last + 1):
        b[j] = target if b[j] == source else b[j] + move.sign * step
    return step


def fused_slope(
    const double[::1] pull not None, const double[::1] slack not None, const double[::1] b not None,
    double l1, double fusion,
):
    """The steepest slope of the objective, or 0 at its minimum. `pull` is minus the smooth part's gradient."""
    if not pull.shape[0] == slack.shape[0] == b.shape[0] > 0:
        raise ValueError("pull, slack and b must have the same length.")
    return steepest(&pull[0], &slack[0], &b[0], b.shape[0], l1, fusion).slope


def move_stretches(
    const double[::1, :] X not None, const double[::1] slack not None, double l1, double fusion, double l2,
    double[::1] b not None, double[::1] r not None, Py_ssize_t moves,
):
    """Make up to `moves` steepest moves under ``l1 * abs(b).sum() + fusion * abs(diff(b)).sum()``."""
    cdef Py_ssize_t j, n = r.shape[0], p = b.shape[0]
    check(X, n, p)
    if slack.shape[0] != p:
        raise ValueError("slack must have an entry for each column.")
    cdef double[::1] pull = np.empty(p), column = np.empty(n)
    cdef double curvature, step
    cdef Move move
    with nogil:
        for _ in range(moves):
            for j in range(p):
                pull[j] = dot(n, &X[0, j], &r[0]) - l2 * b[j]
            move = steepest(&pull[0], &slack[0], &b[0], p, l1, fusion)
            if move.slope == 0:
                break
            column[:] = 0
            for j in range(move.first, move.last + 1):
                add(n, 1, &X[0, j], &column[0])
                move.slope -= slack[j]
            curvature = dot(n, &column[0], &column[0]) + l2 * (move.last + 1 - move.first)
            step = shift(&b[0], p, move, fabs(move.slope) / max(curvature, 1e-200), l1 > 0)
            add(n, -move.sign * step, &column[0], &r[0])
