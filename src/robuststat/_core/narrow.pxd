from robuststat._core.matrix cimport Matrix
from robuststat._core.segments cimport Part
from robuststat._core.vector cimport ROW_GROUP


cdef enum:
    SCATTERED = 4  # a row picked out of a narrow design costs about as much as this many in a run


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + ROW_GROUP - 1) // ROW_GROUP * ROW_GROUP


cdef void fill_tile(const Matrix* a, const Part* part, Py_ssize_t first, Py_ssize_t n, double* tile) noexcept nogil
cdef int narrow_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil
