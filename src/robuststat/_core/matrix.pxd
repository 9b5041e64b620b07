"""What the passes over a design share: where its values are, and what one pass is to do."""

from robuststat._core.segments cimport Part


cdef enum:
    NARROW = 64  # a design of up to this many columns is handled by columns, and a wider one by rows


cdef struct Matrix:
    const char* data
    Py_ssize_t row_stride, column_stride
    # If X is in pieces: the first row of each block of rows, and where each block's columns would have row 0.
    Py_ssize_t blocks
    const Py_ssize_t* edges
    const Py_ssize_t* offsets
    bint single  # float32
    Py_ssize_t p, q  # the columns of X, and of the design
    const Py_ssize_t* rows
    const double* centre
    const double* scale
    const double* root
    const char* indicator
    double* tiles  # the whole standardised design, if it is small
    const Py_ssize_t* tile_offsets


# Outputs that are NULL are not wanted. A pass that finds residuals takes them for y in the moment.
cdef struct Pass:
    const Matrix* a
    const Part* part
    const double* y
    const double* w  # of the sums
    const char* before  # the rows that the sums already hold, at weight 1
    double* gram  # += A.T @ (w * A): the lower triangle if A is narrow, and the upper one if it is wide
    double* moment  # += A.T @ (w * y)
    const double* coef
    double* residuals  # = y - A @ coef, or A @ coef without y
    const double* factor  # NULL is the identity
    double* leverage  # = ((A @ factor.T) ** 2).sum(1)
    const double* fitted  # the weights of the fit, if six digits of the deleted leverage will do
    bint squared  # the moment takes the squares of the residuals
    Py_ssize_t chunk_rows  # each chunk of rows has a gram and a moment of its own


cdef inline Pass new_pass(const Matrix* a, const Part* part, const double* y) noexcept nogil:
    """A pass that is yet to be told what to find."""
    return Pass(a, part, y, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, False, 0)


cdef inline double* shifted(const double* x, Py_ssize_t by) noexcept nogil:
    return <double*>x + by if x != NULL else NULL


cdef inline double added_weight(const Pass* job, Py_ssize_t i) noexcept nogil:
    return job.w[i] - (job.before != NULL and job.before[i] != 0)


cdef inline Py_ssize_t block_of(const Matrix* a, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = a.blocks
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if a.edges[middle] <= row else (low, middle)
    return low


cdef inline const char* locate(const Matrix* a, Py_ssize_t row, Py_ssize_t j) noexcept nogil:
    return a.data + row * a.row_stride + (a.offsets[block_of(a, row) * a.p + j] if a.blocks else j * a.column_stride)


cdef inline double raw_value(const Matrix* a, Py_ssize_t position, Py_ssize_t j) noexcept nogil:
    """X[rows[position], j]"""
    cdef const char* place = locate(a, position if a.rows == NULL else a.rows[position], j)
    return (<const float*>place)[0] if a.single else (<const double*>place)[0]


cdef inline double nanoseconds(const Pass* job) noexcept nogil:
    """Roughly what a pass takes for each row."""
    cdef double q = job.a.q
    return 1 + q * (0.15 + ((job.gram != NULL) + (job.factor != NULL and job.leverage != NULL)) * q / 100)
