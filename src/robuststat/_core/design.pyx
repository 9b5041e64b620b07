"""The standardised design matrix of a block of regressions, and the passes over its rows.

X is never copied whole: each pass standardises a few rows at a time. This file divides a pass into chunks
and adds up their sums; narrow.pyx and wide.pyx do the chunks.
"""

import numpy as np

cimport numpy as cnp
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from robuststat._core.matrix cimport NARROW, nanoseconds, new_pass, shifted
from robuststat._core.narrow cimport SCATTERED, fill_tile, narrow_chunk, padded
from robuststat._core.parallel cimport NO_MEMORY, OK, Crew, aligned, crew_for, run
from robuststat._core.segments cimport doubles, flags
from robuststat._core.vector cimport PANEL_HEIGHT, ROW_BLOCK, TILE_HEIGHT
from robuststat._core.wide cimport SHARED_GRAM, fill_rows, wide_pass

cnp.import_array()

NARROW_WIDTH = NARROW


cdef enum:
    MAX_CHUNKS = 32  # partial sums of a long segment; fixed, so that threads do not change the result
    CHUNK_TILES = 16  # the fewest tiles in a chunk
    CHUNK_PANELS = 4  # the same for a wide design, without a Gram matrix
    KEPT_VALUES = 1 << 17  # a design this small for each segment is standardised once and kept

cdef double LEAST_LEFT = 0.25  # of a sum of squares, after rows are taken out; less would have lost digits


cdef inline Py_ssize_t count_chunks(Pass* job) noexcept nogil:
    cdef Py_ssize_t size = job.part.size, height = TILE_HEIGHT, least = CHUNK_TILES
    if job.a.q > NARROW and job.gram == NULL:
        height, least = PANEL_HEIGHT, CHUNK_PANELS
    job.chunk_rows = height * least
    if job.gram != NULL and job.a.q > SHARED_GRAM:
        job.chunk_rows = max(size, 1)
    elif size > job.chunk_rows and job.w != NULL:
        job.chunk_rows = height * max(least, size // (height * MAX_CHUNKS) + 1)
    return 1 if 0 < size <= job.chunk_rows else (size + job.chunk_rows - 1) // job.chunk_rows


cdef int run_pass(Pass job, Py_ssize_t rows) noexcept nogil:
    """Do a pass in which this many rows take part. It adds to the sums."""
    cdef Py_ssize_t i, chunk, q = job.a.q, chunks = count_chunks(&job)
    if chunks == 1 and q <= NARROW:
        return narrow_chunk(&job, 0, 0)
    cdef Crew crew = crew_for(job.part.crew, rows * nanoseconds(&job))
    cdef Pass own = job
    cdef double* sums = NULL
    if chunks > 1 and job.w != NULL:
        sums = <double*>calloc(chunks * q * (1 + q * (job.gram != NULL)) + 1, sizeof(double))
        if sums == NULL:
            return NO_MEMORY
        own.moment, own.gram = sums if job.moment != NULL else NULL, sums + chunks * q if job.gram != NULL else NULL
    cdef int status = wide_pass(&own, &crew, chunks) if q > NARROW else run(&crew, chunks, narrow_chunk, &own)
    for chunk in range(chunks if sums != NULL else 0):
        for i in range(q * q if job.gram != NULL else 0):
            job.gram[i] += own.gram[chunk * q * q + i]
        for i in range(q if job.moment != NULL else 0):
            job.moment[i] += own.moment[chunk * q + i]
    free(sums)
    return status


cdef int update_sums(Pass job, bint* done) noexcept nogil:
    """Add and take out the rows whose weight has moved, if that is less work and loses no digits."""
    cdef Py_ssize_t i, moved = 0, present = 0, q = job.a.q
    cdef double squares = 0, lost = 0
    for i in range(job.part.size):
        present += job.w[i] != 0
        squares += job.w[i] * job.y[i] * job.y[i]
        if job.w[i] != job.before[i]:
            moved += 1 if q > NARROW else SCATTERED
            lost += job.before[i] * job.y[i] * job.y[i]
    if moved >= present or LEAST_LEFT * (squares + lost) > squares:
        return OK
    cdef double* diagonal = <double*>malloc((q + 1) * sizeof(double))
    if diagonal == NULL:
        return NO_MEMORY
    for i in range(q):
        diagonal[i] = job.gram[i * q + i]
    cdef int status = run_pass(job, moved) if moved else OK
    done[0] = True
    for i in range(q):
        done[0] &= job.gram[i * q + i] >= LEAST_LEFT * diagonal[i]
    free(diagonal)
    return status


cdef int part_gram(
    const Matrix* a, const Part* part, const double* w, const char* before, const double* y, double* gram,
    double* moment,
) noexcept nogil:
    """Set one triangle of gram = A.T @ (w * A), and moment = A.T @ (w * y). Either may be NULL.

    `before`, if there is one, marks the rows of which both hold the sums now.
    """
    cdef Pass job = new_pass(a, part, y)
    job.w, job.before, job.gram, job.moment = w, before, gram, moment
    cdef bint done = False
    cdef int status = update_sums(job, &done) if before != NULL else OK
    if done or status != OK:
        return status
    if gram != NULL:
        memset(gram, 0, a.q * a.q * sizeof(double))
    if moment != NULL:
        memset(moment, 0, a.q * sizeof(double))
    job.before = NULL
    return run_pass(job, part.size)


cdef int part_apply(
    const Matrix* a, const Part* part, const double* coef, const double* y, double* residuals,
    const double* factor, double* leverage, const double* fitted,
) noexcept nogil:
    """Find the residuals, the leverage or both; see Pass."""
    cdef Pass job = new_pass(a, part, y)
    job.coef, job.residuals, job.factor, job.leverage, job.fitted = coef, residuals, factor, leverage, fitted
    return run_pass(job, part.size)


cdef inline Pass segment_pass(const Pass* whole, const Part* part) noexcept nogil:
    """One segment's share of a pass over all."""
    cdef Py_ssize_t row = part.start, column = part.index * whole.a.q, entry = column * whole.a.q
    cdef const char* before = NULL
    if whole.before != NULL:
        before = &whole.before[row]
    return Pass(
        whole.a, part, shifted(whole.y, row), shifted(whole.w, row), before,
        shifted(whole.gram, entry), shifted(whole.moment, column), shifted(whole.coef, column),
        shifted(whole.residuals, row), shifted(whole.factor, entry), shifted(whole.leverage, row),
        shifted(whole.fitted, row), whole.squared, 0,
    )


cdef inline void mirror(double* gram, Py_ssize_t q) noexcept nogil:
    cdef Py_ssize_t i, j, block
    for block in range((q + ROW_BLOCK - 1) // ROW_BLOCK):  # whole cache lines at a time
        for j in range(block * ROW_BLOCK, q):
            for i in range(block * ROW_BLOCK, min((block + 1) * ROW_BLOCK, j)):
                if q > NARROW:
                    gram[j * q + i] = gram[i * q + j]
                else:
                    gram[i * q + j] = gram[j * q + i]


cdef int gram_step(void* context, const Part* part) noexcept nogil:
    cdef Pass job = segment_pass(<const Pass*>context, part)
    cdef int status = part_gram(job.a, part, job.w, job.before, job.y, job.gram, job.moment)
    if job.gram != NULL:
        mirror(job.gram, job.a.q)
    return status


cdef int apply_step(void* context, const Part* part) noexcept nogil:
    return run_pass(segment_pass(<const Pass*>context, part), part.size)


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

    X is a matrix, or a tuple of blocks of rows, each a tuple of float64 columns. centre, scale and indicator have a
    row for each segment. An indicator column is 1 where it would not be 0. Entries are clamped to +-1e100, so that
    squares stay finite.
    """

    def __cinit__(
        self, X not None, Segments segments not None, rows, centre not None, scale not None,
        bint intercept, root=None, indicator=None, bint keep=True,
    ):
        cdef Matrix* a = &self.matrix
        cdef const Py_ssize_t[::1] picked
        cdef Py_ssize_t i, k
        cdef Py_ssize_t length = self.take_pieces(X) if type(X) is tuple else self.take_matrix(X)
        if (length if rows is None else len(rows)) != segments.total:
            raise ValueError("The rows and the segments differ in length.")
        if rows is not None and segments.total:
            picked = rows
            a.rows = &picked[0]
            for i in range(segments.total):
                if not 0 <= a.rows[i] < length:
                    raise IndexError("A row is outside X.")
        self.X, self.segments, self.rows, self.centre, self.scale = X, segments, rows, centre, scale
        self.intercept, self.root, self.indicator, self.width = intercept, root, indicator, a.p + intercept
        a.q = self.width
        a.centre, a.scale = doubles(centre, segments.count * a.p), doubles(scale, segments.count * a.p)
        a.root, a.indicator = doubles(root, segments.total), flags(indicator, segments.count * a.p)
        if keep and a.q <= NARROW and segments.total * a.q <= KEPT_VALUES * min(segments.count, 32):
            self.tile_offsets = np.zeros(segments.count + 1, np.intp)
            a.tile_offsets = <Py_ssize_t*>cnp.PyArray_DATA(self.tile_offsets)
            for k in range(segments.count):
                (<Py_ssize_t*>a.tile_offsets)[k + 1] = a.tile_offsets[k] + a.q * padded(
                    segments.edges[k + 1] - segments.edges[k]
                )
            self.tiles = np.empty(a.tile_offsets[segments.count] + 8)
            a.tiles = aligned(cnp.PyArray_DATA(self.tiles))
            segments.each(None, a.q, keep_step, a)

    cdef Py_ssize_t take_matrix(self, cnp.ndarray X) except -1:
        cdef Matrix* a = &self.matrix
        a.single = cnp.PyArray_TYPE(X) == cnp.NPY_FLOAT
        if X.ndim != 2 or not cnp.PyArray_ISBEHAVED_RO(X) or not (a.single or cnp.PyArray_TYPE(X) == cnp.NPY_DOUBLE):
            raise ValueError("X must be an aligned matrix of float64 or float32.")
        a.data, a.row_stride, a.column_stride, a.p = cnp.PyArray_BYTES(X), X.strides[0], X.strides[1], X.shape[1]
        return X.shape[0]

    cdef Py_ssize_t take_pieces(self, tuple blocks) except -1:
        cdef Matrix* a = &self.matrix
        a.blocks, a.p, a.row_stride = len(blocks), len(blocks[0]) if blocks else 0, sizeof(double)
        if not a.p:
            raise ValueError("X must have a block with a column.")
        self.places = np.zeros(a.blocks * (a.p + 1) + 1, np.intp)
        cdef Py_ssize_t* edges = <Py_ssize_t*>cnp.PyArray_DATA(self.places)
        cdef Py_ssize_t* offsets = edges + a.blocks + 1
        cdef Py_ssize_t j, k, size
        a.edges, a.offsets, a.data = edges, offsets, <char*>doubles(blocks[0][0], len(blocks[0][0]))
        for k in range(a.blocks):
            size = len(blocks[k][0])
            if type(blocks[k]) is not tuple or [len(column) for column in blocks[k]] != [size] * a.p:
                raise ValueError("Each block of X must be a tuple of as many columns, of one length.")
            edges[k + 1] = edges[k] + size
            for j in range(a.p):
                offsets[k * a.p + j] = <char*>doubles(blocks[k][j], size) - a.data - edges[k] * a.row_stride
        return edges[a.blocks]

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
                fill_rows(&self.matrix, &part, &i, NULL, 1, rows + i * self.width, self.width)
        return out

    def gram(self, weights not None, y, gram, moment, active=None, before=None):
        """Fill gram with A.T @ (weights * A), unless it is None; likewise moment with A.T @ (weights * y).

        If they hold the unweighted sums over the rows marked in `before`, they may be updated instead.
        """
        cdef Py_ssize_t q = self.width, rows = self.segments.total, size = self.segments.count * q
        cdef Pass p = new_pass(&self.matrix, NULL, doubles(y, rows))
        p.w, p.before = doubles(weights, rows), flags(before, rows)
        p.gram, p.moment = doubles(gram, size * q), doubles(moment, size)
        if (p.moment != NULL and p.y == NULL) or (p.before != NULL and (p.gram == NULL or p.moment == NULL)):
            raise ValueError("A moment needs y, and an update needs both sums.")
        self.segments.each(active, 2 * nanoseconds(&p), gram_step, &p)

    def gradient(self, coef not None, y, weights not None, residuals not None):
        """Fill in the `residuals` and, in the same pass, return A.T @ (weights * residuals)."""
        cdef Py_ssize_t rows = self.segments.total, size = self.segments.count * self.width
        moment = np.zeros((self.segments.count, self.width))
        cdef Pass p = new_pass(&self.matrix, NULL, doubles(y, rows))
        p.w, p.moment = doubles(weights, rows), doubles(moment, size)
        p.coef, p.residuals = doubles(coef, size), doubles(residuals, rows)
        self.segments.each(None, 2 * nanoseconds(&p), apply_step, &p)
        return moment

    def residuals(self, coef not None, y, out not None, active=None):
        """Fill out with y - A @ coef, or with A @ coef if y is None."""
        self.apply(coef, y, out, None, None, active)
        return out

    def leverage(self, factor, out not None, active=None):
        """Fill out with the squared norms of the rows of A @ factor.T, or of A if factor is None."""
        self.apply(None, None, None, factor, out, active)
        return out

    def apply(self, coef, y, residuals, factor, leverage, active, fitted=None):
        """Do both `residuals` and `leverage` in one pass. Either output may be None.

        Given the weights that were `fitted`, the leverage need only give the deleted one to about six digits.
        """
        cdef Py_ssize_t q = self.width, rows = self.segments.total, size = self.segments.count * q
        cdef Pass p = new_pass(&self.matrix, NULL, doubles(y, rows))
        p.coef, p.residuals = doubles(coef, size), doubles(residuals, rows)
        p.factor, p.leverage, p.fitted = doubles(factor, size * q), doubles(leverage, rows), doubles(fitted, rows)
        if p.residuals != NULL and p.coef == NULL:
            raise ValueError("Residuals need coefficients.")
        self.segments.each(active, 2 * nanoseconds(&p), apply_step, &p)
