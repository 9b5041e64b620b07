from robuststat._core.source cimport Slice
from robuststat._core.tails cimport Tails
from robuststat._core.vector cimport Sums, Window


cdef int settled_sums(const Slice* s, const Tails* tails, Window* window, bint remove, Sums* sums) noexcept nogil
