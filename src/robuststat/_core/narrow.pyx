"""The passes over a narrow design. They standardise a tile of rows at a time, and lay it out by columns."""

from robuststat._core.matrix cimport NARROW, Pass, added_weight, block_of, locate, raw_value, shifted
from robuststat._core.parallel cimport OK, aligned
from robuststat._core.vector cimport TILE_HEIGHT, loops


cdef void fill_tile(const Matrix* a, const Part* part, Py_ssize_t first, Py_ssize_t n, double* tile) noexcept nogil:
    """Rows first to first + n of a segment, column after column."""
    cdef Py_ssize_t i, j, height = padded(n), at = part.start + first, column = part.index * a.p
    cdef double* x = tile + (a.q - a.p) * height
    cdef const char* source = a.data + at * a.row_stride
    cdef int size = 4 if a.single else 8
    for i in range(height if a.q > a.p else 0):
        tile[i] = i < n
    if a.rows == NULL and a.row_stride == size == 8 and block_of(a, at) == block_of(a, at + n - 1):
        for j in range(a.p):
            loops.standardize(
                <const double*>locate(a, at, j), n, 1, 0, a.centre + column + j, a.scale + column + j, x + j * height
            )
    else:
        if a.rows == NULL and a.column_stride == size and a.p > 0:
            loops.transpose_input(source, size, n, a.row_stride, a.p, x, height)
        else:
            for j in range(a.p):
                for i in range(n if a.scale[column + j] != 0 else 0):
                    x[j * height + i] = raw_value(a, at + i, j)
        loops.standardize(x, n, a.p, height, a.centre + column, a.scale + column, x)
    for j in range(a.p if a.indicator != NULL else 0):
        for i in range(n if a.indicator[column + j] else 0):
            x[j * height + i] = x[j * height + i] != 0
    for j in range(a.q if a.root != NULL else 0):
        for i in range(n):
            tile[j * height + i] *= a.root[at + i]


cdef inline const double* pad(const double* x, Py_ssize_t n, double* buffer) noexcept nogil:
    if n % ROW_GROUP == 0:
        return x
    loops.copy(x, n, padded(n), buffer)
    return buffer


cdef void add_scattered_rows(const Pass* job, Py_ssize_t chunk, double* tile) noexcept nogil:
    """Add to a chunk's sums, from tiles of only those rows that add something."""
    cdef Matrix some = job.a[0]
    cdef Part part = Part(job.part.index, 0, 0, NULL, NULL)
    cdef Py_ssize_t[<int>TILE_HEIGHT] rows
    cdef double[<int>TILE_HEIGHT] root, w, y
    cdef Py_ssize_t i, k, at, n = 0, q = some.q, first = chunk * job.chunk_rows
    cdef Py_ssize_t stop = min(first + job.chunk_rows, job.part.size)
    some.rows = rows
    if job.a.root != NULL:
        some.root = root
    for i in range(first, stop):
        if added_weight(job, i) != 0:
            at = job.part.start + i
            rows[n], root[n] = at if job.a.rows == NULL else job.a.rows[at], 1 if some.root == NULL else job.a.root[at]
            w[n], y[n] = added_weight(job, i), job.y[i] if job.moment != NULL else 0
            n += 1
        if n == TILE_HEIGHT or (n and i == stop - 1):
            for k in range(n, padded(n)):
                w[k] = y[k] = 0
            fill_tile(&some, &part, 0, n, tile)
            loops.add_gram(
                tile, padded(n), q, w, &y[0] if job.moment != NULL else NULL, job.gram + chunk * q * q,
                shifted(job.moment, chunk * q),
            )
            n = 0


cdef inline bint is_scattered(const Pass* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Whether so few of these rows add to the Gram matrix that it pays to pick them out."""
    cdef Py_ssize_t i, present = 0
    if job.gram == NULL or job.before != NULL or job.a.tiles != NULL:
        return job.before != NULL
    for i in range(first, stop):
        present += job.w[i] != 0
        if SCATTERED * present > stop - first:
            return False
    return True


cdef int narrow_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    cdef const Pass* job = <const Pass*>context
    cdef const Matrix* a = job.a
    cdef double[<int>TILE_HEIGHT * (<int>NARROW + 2) + 8] memory
    cdef double* y = aligned(memory)
    cdef double* buffer = y + 2 * TILE_HEIGHT
    cdef const double* tile = buffer
    cdef const double* w
    cdef const double* t
    cdef const double* labels = job.y if job.residuals == NULL else job.residuals
    cdef Py_ssize_t i, n, q = a.q, first = chunk * job.chunk_rows, stop = min(first + job.chunk_rows, job.part.size)
    if is_scattered(job, first, stop):
        add_scattered_rows(job, chunk, buffer)
        return OK
    while first < stop:
        n = min(<Py_ssize_t>TILE_HEIGHT, stop - first)
        if a.tiles != NULL:
            tile = a.tiles + a.tile_offsets[job.part.index] + first * q
        else:
            fill_tile(a, job.part, first, n, buffer)
        if job.residuals != NULL:
            loops.multiply(tile, padded(n), q, job.coef, y)
            for i in range(n):
                job.residuals[first + i] = job.y[first + i] - y[i] if job.y != NULL else y[i]
        if job.w != NULL:
            w = pad(job.w + first, n, y + TILE_HEIGHT)
            t = pad(labels + first, n, y) if job.moment != NULL else NULL
            if job.squared:  # w * t * t, in that order, so that a weight of 0 comes before any overflow
                for i in range(padded(n)):
                    y[TILE_HEIGHT + i] = w[i] * t[i]
                w = y + TILE_HEIGHT
            loops.add_gram(
                tile, padded(n), q, w, t, shifted(job.gram, chunk * q * q), shifted(job.moment, chunk * q)
            )
        if job.leverage != NULL:
            loops.square_norms(tile, padded(n), q, job.factor, y)
            loops.copy(y, n, n, job.leverage + first)
        first += n
    return OK
