"""The standardised design matrix of a block of regressions, and the passes over its rows.

X is never copied whole: each pass standardises one tile of rows at a time. Narrow designs use our
vector loops and threads, and wide ones BLAS.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport ddot, dgemv, dsyrk, dtrmm

from robuststat._core.cholesky cimport NARROW
from robuststat._core.parallel cimport NO_MEMORY, OK, run
from robuststat._core.segments cimport doubles, flags
from robuststat._core.vector cimport ROW_GROUP, TILE_HEIGHT, loops

cnp.import_array()


cdef enum:
    WIDE_HEIGHT = 512  # rows handed to BLAS at a time
    MAX_CHUNKS = 32  # partial sums of a long segment; fixed, so that threads do not change the result
    CHUNK_TILES = 8  # the fewest tiles in a chunk
    KEPT_VALUES = 1 << 17  # a design this small for each segment is standardised once and kept


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + ROW_GROUP - 1) // ROW_GROUP * ROW_GROUP


cdef void fill_tile(const Matrix* a, const Part* part, Py_ssize_t first, Py_ssize_t n, double* tile) noexcept nogil:
    """Rows first to first + n of a segment, column after column."""
    cdef Py_ssize_t i, j, height = padded(n), at = part.start + first, column = part.index * a.p
    cdef double* x = tile + (a.q - a.p) * height
    cdef const char* source = a.data + at * a.row_stride
    cdef bint plain = a.rows == NULL and not a.single, by_rows = plain and a.column_stride == sizeof(double)
    for i in range(height if a.q > a.p else 0):
        tile[i] = i < n
    if by_rows:
        loops.transpose(source, n, a.row_stride, a.p, x, height)
    for j in range(a.p):
        if a.scale[column + j] == 0:
            memset(x, 0, height * sizeof(double))
        else:
            if plain and a.row_stride == sizeof(double):
                memcpy(x, source + j * a.column_stride, n * sizeof(double))
            elif not by_rows:
                for i in range(n):
                    x[i] = raw_value(a, at + i, j)
            for i in range(n, height):
                x[i] = a.centre[column + j]
            loops.standardize(x, height, a.centre[column + j], a.scale[column + j])
            for i in range(n if a.indicator != NULL and a.indicator[column + j] else 0):
                x[i] = x[i] != 0
        x += height
    for j in range(a.q if a.root != NULL else 0):
        for i in range(n):
            tile[j * height + i] *= a.root[at + i]


cdef void fill_row(const Matrix* a, const Part* part, Py_ssize_t i, double weight, double* row) noexcept nogil:
    """Row i of a segment, times a weight."""
    cdef Py_ssize_t j, at = part.start + i
    cdef const double* centre = a.centre + part.index * a.p
    cdef const double* scale = a.scale + part.index * a.p
    cdef double* x = row + (a.q - a.p)
    if a.root != NULL:
        weight *= a.root[at]
    row[0] = weight
    if not a.single and a.column_stride == sizeof(double):
        memcpy(x, a.data + (at if a.rows == NULL else a.rows[at]) * a.row_stride, a.p * sizeof(double))
    else:
        for j in range(a.p):
            x[j] = raw_value(a, at, j)
    loops.standardize_row(x, a.p, centre, scale, weight)
    for j in range(a.p if a.indicator != NULL else 0):
        if a.indicator[part.index * a.p + j]:
            x[j] = weight * (x[j] != 0)


cdef struct Pass:
    const Matrix* a
    const Part* part
    Py_ssize_t chunk_rows
    const double* w
    const double* y
    const double* coef
    const double* factor
    double* gram  # with the moment, one for each chunk
    double* moment
    double* residuals
    double* leverage


cdef inline const double* pad(const double* x, Py_ssize_t n, double* buffer) noexcept nogil:
    if n % ROW_GROUP == 0:
        return x
    memcpy(buffer, x, n * sizeof(double))
    memset(buffer + n, 0, (padded(n) - n) * sizeof(double))
    return buffer


cdef int narrow_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    cdef Pass* job = <Pass*>context
    cdef const Matrix* a = job.a
    cdef double[<int>TILE_HEIGHT] w, y
    cdef double[<int>TILE_HEIGHT * <int>NARROW] buffer
    cdef const double* tile = buffer
    cdef Py_ssize_t i, n, q = a.q, first = chunk * job.chunk_rows, stop = min(first + job.chunk_rows, job.part.size)
    while first < stop:
        n = min(<Py_ssize_t>TILE_HEIGHT, stop - first)
        if a.tiles != NULL:
            tile = a.tiles + a.tile_offsets[job.part.index] + first * q
        else:
            fill_tile(a, job.part, first, n, buffer)
        if job.w != NULL:
            loops.add_gram(
                tile, padded(n), q, pad(job.w + first, n, w), pad(job.y + first, n, y) if job.y != NULL else NULL,
                job.gram + chunk * q * q if job.gram != NULL else NULL, job.moment + chunk * q,
            )
        if job.residuals != NULL:
            loops.multiply(tile, padded(n), q, job.coef, y)
            for i in range(n):
                job.residuals[first + i] = job.y[first + i] - y[i] if job.y != NULL else y[i]
        if job.leverage != NULL:
            loops.square_norms(tile, padded(n), q, job.factor, y)
            memcpy(job.leverage + first, y, n * sizeof(double))
        first += n
    return OK


cdef int wide_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    """One chunk of rows. They run in turn, as BLAS has threads of its own."""
    cdef Pass* job = <Pass*>context
    cdef Py_ssize_t i, first = chunk * job.chunk_rows, stop = min(first + job.chunk_rows, job.part.size)
    cdef int n = 0, q = job.a.q, one = 1
    cdef double root = 1, unit = 1
    cdef double* rows = <double*>malloc((stop - first) * (q + 1) * sizeof(double))
    if rows == NULL:
        return NO_MEMORY
    cdef double* y = rows + (stop - first) * q
    for i in range(first, stop):
        if job.w != NULL:
            root = sqrt(job.w[i])
        if root > 0:
            fill_row(job.a, job.part, i, root, rows + <Py_ssize_t>n * q)
            if job.residuals != NULL:
                job.residuals[i] = ddot(&q, rows + <Py_ssize_t>n * q, &one, <double*>job.coef, &one)
                job.residuals[i] = job.y[i] - job.residuals[i] if job.y != NULL else job.residuals[i]
            y[n] = root * job.y[i] if job.y != NULL else 0
            n += job.w != NULL or job.leverage != NULL  # otherwise one row's room is enough
    if job.gram != NULL and n:  # gram += rows.T @ rows
        dsyrk("U", "N", &q, &n, &unit, rows, &q, &unit, job.gram, &q)
    if job.w != NULL and job.y != NULL and n:  # moment += rows.T @ y
        dgemv("N", &q, &n, &unit, rows, &q, y, &one, &unit, job.moment, &one)
    if job.leverage != NULL:
        if job.factor != NULL:  # rows = rows @ factor.T
            dtrmm("L", "U", "T", "N", &q, &n, &unit, <double*>job.factor, &q, rows, &q)
        for i in range(n):
            job.leverage[first + i] = ddot(&q, rows + i * q, &one, rows + i * q, &one)
    free(rows)
    return OK


cdef inline Py_ssize_t count_chunks(Pass* job) noexcept nogil:
    cdef Py_ssize_t size = job.part.size
    job.chunk_rows = WIDE_HEIGHT
    if job.a.q <= NARROW:
        job.chunk_rows = TILE_HEIGHT * max(<Py_ssize_t>CHUNK_TILES, size // (TILE_HEIGHT * MAX_CHUNKS) + 1)
    return 1 if 0 < size <= job.chunk_rows else (size + job.chunk_rows - 1) // job.chunk_rows


cdef inline int run_pass(Pass* job, Py_ssize_t chunks) noexcept nogil:
    if job.a.q > NARROW:
        return run(job.part.crew, chunks, wide_chunk, job)
    return narrow_chunk(job, 0, 0) if chunks == 1 else run(job.part.crew, chunks, narrow_chunk, job)


cdef int part_gram(
    const Matrix* a, const Part* part, const double* w, const double* y, double* gram, double* moment
) noexcept nogil:
    """gram = A.T @ (w * A), lower triangle only, and moment = A.T @ (w * y). gram or y may be NULL."""
    cdef Pass job = Pass(a, part, 0, w, y, NULL, NULL, gram, moment, NULL, NULL)
    cdef Py_ssize_t i, chunk, q = a.q, chunks = count_chunks(&job)
    if gram != NULL:
        memset(gram, 0, q * q * sizeof(double))
    if y != NULL:
        memset(moment, 0, q * sizeof(double))
    if chunks <= 1 or q > NARROW:
        return run_pass(&job, chunks)
    job.moment = <double*>calloc(chunks * q * (q + 1), sizeof(double))
    if job.moment == NULL:
        return NO_MEMORY
    job.gram = job.moment + chunks * q if gram != NULL else NULL
    cdef int status = run_pass(&job, chunks)
    for chunk in range(chunks):
        for i in range(q * q if gram != NULL else 0):
            gram[i] += job.gram[chunk * q * q + i]
        for i in range(q if y != NULL else 0):
            moment[i] += job.moment[chunk * q + i]
    free(job.moment)
    return status


cdef int part_apply(
    const Matrix* a, const Part* part, const double* coef, const double* y, double* residuals,
    const double* factor, double* leverage,
) noexcept nogil:
    """residuals = y - A @ coef, or A @ coef without y; leverage = ((A @ factor.T) ** 2).sum(1).

    Either output may be NULL, and a NULL factor is the identity.
    """
    cdef Pass job = Pass(a, part, 0, NULL, y, coef, factor, NULL, NULL, residuals, leverage)
    return run_pass(&job, count_chunks(&job))


cdef inline double* shifted(const double* x, Py_ssize_t by) noexcept nogil:
    return <double*>x + by if x != NULL else NULL


cdef int gram_step(void* context, const Part* part) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Py_ssize_t i, j, q = p.a.q
    cdef double* gram = shifted(p.gram, part.index * q * q)
    cdef int status = part_gram(
        p.a, part, p.w + part.start, shifted(p.y, part.start), gram, shifted(p.moment, part.index * q)
    )
    for i in range(q if gram != NULL else 0):
        for j in range(i):
            gram[j * q + i] = gram[i * q + j]
    return status


cdef int apply_step(void* context, const Part* part) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Py_ssize_t q = p.a.q
    return part_apply(
        p.a, part, shifted(p.coef, part.index * q), shifted(p.y, part.start), shifted(p.residuals, part.start),
        shifted(p.factor, part.index * q * q), shifted(p.leverage, part.start),
    )


cdef int keep_step(void* context, const Part* part) noexcept nogil:
    cdef const Matrix* a = <const Matrix*>context
    cdef Py_ssize_t first = 0
    while first < part.size:
        fill_tile(
            a, part, first, min(<Py_ssize_t>TILE_HEIGHT, part.size - first),
            a.tiles + a.tile_offsets[part.index] + first * a.q,
        )
        first += TILE_HEIGHT
    return OK


cdef class Design:
    """For each segment, the matrix ``root * [1, (X[rows] - centre) * scale]``.

    centre, scale and indicator have a row for each segment. An indicator column is 1 where it would
    not be 0. Entries are clamped to +-1e100, so that squares stay finite.
    """

    def __cinit__(
        self, cnp.ndarray X not None, Segments segments not None, rows, centre not None, scale not None,
        bint intercept, root=None, indicator=None, bint keep=True,
    ):
        cdef Matrix* a = &self.matrix
        cdef const Py_ssize_t[::1] picked
        cdef Py_ssize_t i, k
        a.single = cnp.PyArray_TYPE(X) == cnp.NPY_FLOAT
        if X.ndim != 2 or not cnp.PyArray_ISBEHAVED_RO(X) or not (a.single or cnp.PyArray_TYPE(X) == cnp.NPY_DOUBLE):
            raise ValueError("X must be an aligned matrix of float64 or float32.")
        if (X.shape[0] if rows is None else len(rows)) != segments.total:
            raise ValueError("The rows and the segments differ in length.")
        if rows is not None and segments.total:
            picked = rows
            a.rows = &picked[0]
            for i in range(segments.total):
                if not 0 <= a.rows[i] < X.shape[0]:
                    raise IndexError("A row is outside X.")
        self.X, self.segments, self.rows, self.centre, self.scale = X, segments, rows, centre, scale
        self.intercept, self.root, self.indicator, self.width = intercept, root, indicator, X.shape[1] + intercept
        a.data, a.row_stride, a.column_stride = cnp.PyArray_BYTES(X), X.strides[0], X.strides[1]
        a.p, a.q = X.shape[1], self.width
        a.centre, a.scale = doubles(centre, segments.count * a.p), doubles(scale, segments.count * a.p)
        a.root, a.indicator = doubles(root, segments.total), flags(indicator, segments.count * a.p)
        if keep and a.q <= NARROW and segments.total * a.q <= KEPT_VALUES * min(segments.count, 32):
            self.tile_offsets = np.zeros(segments.count + 1, np.intp)
            a.tile_offsets = <Py_ssize_t*>cnp.PyArray_DATA(self.tile_offsets)
            for k in range(segments.count):
                (<Py_ssize_t*>a.tile_offsets)[k + 1] = a.tile_offsets[k] + a.q * padded(
                    segments.edges[k + 1] - segments.edges[k]
                )
            self.tiles = np.empty(a.tile_offsets[segments.count])
            a.tiles = <double*>cnp.PyArray_DATA(self.tiles)
            segments.each(None, a.q, False, keep_step, a)

    def variant(self, centre, scale, intercept, root=None, indicator=None):
        """The same rows, standardised another way."""
        return Design(self.X, self.segments, self.rows, centre, scale, intercept, root, indicator)

    def take(self, where):
        """The rows where `where` holds, standardised the same way."""
        segments = Segments(self.segments.sums(None, where), self.segments.workers)
        rows = np.flatnonzero(where) if self.rows is None else self.rows[where]
        root = None if self.root is None else self.root[where]
        return Design(self.X, segments, rows, self.centre, self.scale, self.intercept, root, self.indicator)

    def dense(self, Py_ssize_t index):
        """One segment's matrix."""
        if not 0 <= index < self.segments.count:
            raise IndexError("No such segment.")
        cdef const Py_ssize_t* edges = self.segments.edges
        cdef Part part = Part(index, edges[index], edges[index + 1] - edges[index], NULL, NULL)
        out = np.empty((part.size, self.width))
        cdef double* rows = doubles(out, out.size)
        cdef Py_ssize_t i
        with nogil:
            for i in range(part.size if self.width else 0):
                fill_row(&self.matrix, &part, i, 1, rows + i * self.width)
        return out

    def gram(self, weights not None, y, gram, moment, active=None):
        """Fill gram with A.T @ (weights * A), unless it is None; likewise moment with A.T @ (weights * y)."""
        cdef Py_ssize_t q = self.width, rows = self.segments.total, size = self.segments.count * q
        cdef Pass p = Pass(
            &self.matrix, NULL, 0, doubles(weights, rows), doubles(None if moment is None else y, rows), NULL, NULL,
            doubles(gram, size * q), doubles(moment, size), NULL, NULL,
        )
        self.segments.each(active, 2 + q * (0.5 + q / 16.0), q > NARROW, gram_step, &p)

    def residuals(self, coef not None, y, out not None, active=None):
        """Fill out with y - A @ coef, or with A @ coef if y is None."""
        self.apply(coef, y, out, None, None, active)
        return out

    def leverage(self, factor, out not None, active=None):
        """Fill out with the squared norms of the rows of A @ factor.T, or of A if factor is None."""
        self.apply(None, None, None, factor, out, active)
        return out

    def apply(self, coef, y, residuals, factor, leverage, active):
        """Do both `residuals` and `leverage` in one pass. Either output may be None."""
        cdef Py_ssize_t q = self.width, rows = self.segments.total, size = self.segments.count * q
        cdef Pass p = Pass(
            &self.matrix, NULL, 0, NULL, doubles(y, rows), doubles(coef, size), doubles(factor, size * q), NULL, NULL,
            doubles(residuals, rows), doubles(leverage, rows),
        )
        if p.residuals != NULL and p.coef == NULL:
            raise ValueError("Residuals need coefficients.")
        self.segments.each(active, 1 + q * (0.5 + (p.factor != NULL) * q / 16.0), q > NARROW, apply_step, &p)
