from robuststat._core.buckets cimport Bucket
from robuststat._core.parallel cimport Buffer
from robuststat._core.rules cimport Settings


cdef enum:
    LOWER, UPPER, MEDIAN, MAD, COUNT, N_LOW, N_HIGH, MEAN, RAW_MEAN, STD, APPROXIMATE, N_FIELDS


cdef int judge_buckets(
    const Bucket* buckets, Py_ssize_t n, const double* infinite, const Settings* rule, double tie, double ddof,
    Buffer* scratch, double* out,
) noexcept nogil
cdef int check_buckets(const double[:, ::1] buckets) except -1


cdef inline bint is_count(double value) noexcept nogil:
    return 0 <= value <= 2.0 ** 53 and value == <long long>value
