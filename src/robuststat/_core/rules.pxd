from robuststat._core.impact cimport Impact
from robuststat._core.order cimport Ordered
from robuststat._core.source cimport Slice
from robuststat._core.tails cimport Tails
from robuststat._core.vector cimport Lanes, Walk, Window


cpdef enum Method:
    WINDOW, IMPACT, PRINTED_IMPACT, WINSORIZE, MAD_REMOVAL, CALLBACK, MEDIAN, MAD


cdef struct Settings:
    Method method
    bint lower, upper, remove
    Impact impact
    double fraction
    const double* cutoffs  # shape (2, tabulated), by count
    Py_ssize_t tabulated
    double[2] limits  # the cutoffs' limits for large counts, or a WINDOW's bounds
    void* callback


cdef class Rule:
    cdef Settings settings
    cdef object table, callback


cdef int judge_tile(
    const Settings* rule, const Walk* walk, const double* u, Py_ssize_t rows, double tie, Lanes* verdicts
) noexcept nogil
cdef int judge_listed(const Settings* rule, const Ordered* o, Window* verdict) noexcept nogil
cdef int find_tails(const Settings* rule, const Slice* s, Py_ssize_t lanes, Tails* tails) noexcept nogil
cdef int judge(const Settings* rule, const Slice* s, Tails* tails, Window* verdict, Py_ssize_t* count) noexcept nogil
