from libc.math cimport NAN, isfinite

from robuststat._core.source cimport Slice
from robuststat._core.vector cimport Sums, Window


cdef struct Moments:
    double mean, raw_mean
    double spread  # the variance with ddof=0, times the square of the window's scale
    double effective  # the number of equal weights that would give the same precision


cdef int settled_sums(const Slice* s, Window* window, bint remove, Sums* sums) noexcept nogil


cdef inline void place_centre(Window* window) noexcept nogil:
    window.centre = min(max(window.centre, window.lower), window.upper)
    if not isfinite(window.centre):
        window.centre = 0


cdef inline void count_as_weights(Sums* sums, bint remove) noexcept nogil:
    sums.raw_weight = sums.count
    sums.weight = sums.weight_squares = sums.count - (sums.below + sums.above if remove else 0)


cdef inline bint off_centre(const Sums* sums) noexcept nogil:
    """Whether the mean lies over 10 sd from the centre, so that the variance would lose digits."""
    return sums.first * sums.first > 0.99 * sums.weight * sums.second


cdef inline bint off_scale(const Sums* sums) noexcept nogil:
    """Whether the squares come near overflow or underflow."""
    return sums.reach > 1e140 or 0 < sums.reach < 1e-140


cdef inline bint raw_overflow(const Sums* sums) noexcept nogil:
    return not isfinite(sums.raw) and sums.below + sums.above > 0


cdef inline Moments moments(const Sums* sums, const Window* window) noexcept nogil:
    cdef Moments m
    cdef double each = 1 / sums.weight, shift = sums.first * each
    m.raw_mean = sums.raw / sums.raw_weight
    m.spread = sums.second * each - shift * shift
    if m.spread < 0:
        m.spread = 0
    m.mean = window.centre + shift if window.scale == 1 else (window.centre * window.scale + shift) / window.scale
    m.effective = sums.weight if sums.weight == sums.weight_squares else sums.weight ** 2 / sums.weight_squares
    # With no outlier the two means are one number, to the last digit.
    cdef double[2] means = [m.mean, m.raw_mean]
    cdef bint untouched = sums.below + sums.above == 0
    if not window.lower <= window.upper:  # no finite value to clip to
        m.mean = m.spread = NAN
    elif sums.reach > 0 and isfinite(m.raw_mean):
        m.mean = means[untouched]
    elif untouched:
        m.raw_mean = m.mean
    return m
