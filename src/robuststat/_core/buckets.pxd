from libc.math cimport sqrt


# Some values, known by their extremes, count, mean and standard deviation (ddof=0). The mean is held
# as its distance from the lowest, so that a large offset costs no digits.
cdef struct Bucket:
    double low, high, count, shift, sd


cdef struct Pool:  # buckets being fused; the sums are in units of the width, so that they stay in range
    double low, unit, count, first, second


cdef Py_ssize_t compress(Bucket* items, Py_ssize_t n, Py_ssize_t room, double* grain, double* reach) noexcept nogil
cdef Py_ssize_t interleave(
    const Bucket* old, Py_ssize_t n_old, const double* points, Py_ssize_t n, double grain, Bucket* out
) noexcept nogil
cdef Py_ssize_t merge_buckets(
    const Bucket* a, Py_ssize_t n_a, const Bucket* b, Py_ssize_t n_b, Bucket* out
) noexcept nogil
cdef void find_reach(const Bucket* items, Py_ssize_t n, double* reach) noexcept nogil


cdef inline double centre(const Bucket* b) noexcept nogil:
    return b.low + b.shift


cdef inline Pool new_pool(double low, double high) noexcept nogil:
    return Pool(low, 1 / max(high - low, 1e-300), 0, 0, 0)


cdef inline void pour(Pool* pool, const Bucket* b) noexcept nogil:
    cdef double mean = (b.low - pool.low + b.shift) * pool.unit, sd = b.sd * pool.unit
    pool.count += b.count
    pool.first += b.count * mean
    pool.second += b.count * (mean * mean + sd * sd)


cdef inline Bucket drain(const Pool* pool, double high) noexcept nogil:
    cdef double mean = pool.first / pool.count
    cdef double sd = sqrt(max(pool.second / pool.count - mean * mean, 0))
    return Bucket(pool.low, high, pool.count, min(mean / pool.unit, high - pool.low), sd / pool.unit)
