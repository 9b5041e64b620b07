cimport numpy as cnp
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from robuststat._core.parallel cimport Buffer, Crew


cdef enum:
    MAX_DIMS = 64  # NumPy's own limit
    BLOCK = 1024  # values converted at a time: they stay in the first-level cache
    CHUNK = 65536  # values in one task of a long slice; fixed, so that sums do not depend on threads

cdef enum:
    VALUES, MASK, WEIGHTS, OPERANDS


cdef struct Dims:
    int ndim
    Py_ssize_t size
    Py_ssize_t shape[MAX_DIMS]
    Py_ssize_t strides[MAX_DIMS][OPERANDS]


# An array seen as outer.size slices of inner.size values.
cdef struct Source:
    const char* data[OPERANDS]
    int type_number, itemsize
    bint swapped
    bint plain  # aligned float64, float32 or uint16 in the machine's byte order: the vector loops read those
    bint single  # float32 holds every value exactly
    bint contiguous  # each slice is a plain run, with nothing left out
    bint direct  # and of float64
    double least  # the smallest value of an integer type of 8 or 16 bits; otherwise NaN
    double tie  # values closer than this, relatively, differ only by rounding
    Dims outer, inner
    const Py_ssize_t* offsets  # if not NULL, the slices are these runs of one vector, of any lengths
    const Py_ssize_t* shifts  # if not NULL, the slices are separate vectors, this many bytes from the first


cdef struct Scratch:
    Buffer tile, tails, values, spare, pieces, partials, seen
    int64_t claimed  # tasks taken from this worker's run


cdef struct Slice:
    const Source* source
    Py_ssize_t index, size
    const double* x  # NULL if the values must be read from the source block by block
    const double* w
    Scratch* scratch
    const Crew* crew


cdef list open_source(Source* source, cnp.ndarray values, mask, weights, tuple axes)
cdef int split_source(Source* source, const Py_ssize_t[::1] offsets) except -1
cdef object spread_source(Source* source, list vectors)
cdef void read(
    const Source* source, Py_ssize_t first, Py_ssize_t lanes, Py_ssize_t start, Py_ssize_t n,
    double* x, double* w, Py_ssize_t step, Py_ssize_t lane_step,
) noexcept nogil
cdef const char* address(const Source* source, Py_ssize_t index) noexcept nogil


cdef inline const double* block(const Slice* s, Py_ssize_t start, Py_ssize_t n, double* buffer) noexcept nogil:
    """Values start to start + n of a slice: in place if possible, or else in the buffer."""
    if s.x != NULL:
        return s.x + start
    read(s.source, s.index, 1, start, n, buffer, NULL, 1, 0)
    return buffer


cdef inline Py_ssize_t slice_size(const Source* source, Py_ssize_t index) noexcept nogil:
    return source.inner.size if source.offsets == NULL else source.offsets[index + 1] - source.offsets[index]


cdef inline void release(Scratch* scratch) noexcept nogil:
    free(scratch.tile.data)
    free(scratch.tails.data)
    free(scratch.values.data)
    free(scratch.spare.data)
    free(scratch.pieces.data)
    free(scratch.partials.data)
    free(scratch.seen.data)


cdef inline double rounding(bint single) noexcept nogil:
    """A few roundings of float64 arithmetic. float32 gets fewer, as it has few digits to spare."""
    return 2.0 * FLT_EPSILON if single else 4 * DBL_EPSILON


cdef inline Py_ssize_t chunks(const Slice* s) noexcept nogil:
    return (s.size + CHUNK - 1) // CHUNK


cdef inline Py_ssize_t distance(Py_ssize_t stride) noexcept nogil:
    return -stride if stride < 0 else stride
