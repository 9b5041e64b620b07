from libc.stdint cimport int64_t

from robuststat._core.order cimport Ordered
from robuststat._core.source cimport Slice
from robuststat._core.vector cimport Census, Sums, Window


cdef enum:
    MAX_SWEPT = 64  # slices swept together
    COUNTED = 1 << 20  # from this length, the tails of small integers are counted, which takes less memory

cdef enum Stage:
    FRESH  # not looked at
    MISSED  # too short to sample, or the sample misled
    UNSORTED  # `order` lists the tails as they came
    SORTED


# How many values a side must be listed, in a slice with `count` values.
ctypedef Py_ssize_t (*Depth)(const void* rule, Py_ssize_t count) noexcept nogil


# What one task found in one slice, and where in each tail it put its values.
cdef struct Piece:
    Census census
    int64_t[2] start, size


cdef struct Tails:
    Stage stage
    Window window
    double* edges  # the window's two; the low tail grows down from them, and the high tail up
    int64_t[2] size, room
    Piece* pieces
    Ordered order


cdef int sweep(const Slice* s, Py_ssize_t lanes, Depth depth, const void* rule, Tails* tails) noexcept nogil
cdef int sort_tails(const Slice* s, Tails* tails) noexcept nogil
cdef bint sum_tails(const Slice* s, const Tails* tails, const Window* window, bint remove, Sums* sums) noexcept nogil
