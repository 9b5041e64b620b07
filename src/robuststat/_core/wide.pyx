"""The passes over a wide design. They standardise a panel of rows at a time, and leave out rows of no weight."""

from libc.math cimport NAN, sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from robuststat._core.matrix cimport added_weight, nanoseconds, raw_value
from robuststat._core.parallel cimport NO_MEMORY, OK, aligned, crew_for, run
from robuststat._core.vector cimport PANEL_HEIGHT, ROW_BLOCK, Products, RowUnits, loops, prefetch

# Single precision serves for a row's leverage unless its terms cancel by more than this, in squares,
cdef double CANCELLATION = 1e4
cdef double MOST_HAT = 0.5  # or deleting the row would magnify the error
cdef Py_ssize_t ROUGH_FROM = 100  # columns; with fewer it gains nothing
cdef double ROUND_WORK = 1e10  # operations between looks for Ctrl-C


cdef inline bint in_place(const Matrix* a) noexcept nogil:
    """Whether the values of a row lie side by side."""
    return a.column_stride == (4 if a.single else 8)


cdef inline const char* raw_row(const Matrix* a, Py_ssize_t position) noexcept nogil:
    return a.data + (position if a.rows == NULL else a.rows[position]) * a.row_stride


cdef inline RowUnits row_units(const Matrix* a, const Part* part) noexcept nogil:
    return RowUnits(a.single and in_place(a), a.p, a.centre + part.index * a.p, a.scale + part.index * a.p)


cdef void fill_rows(
    const Matrix* a, const Part* part, const Py_ssize_t* picked, const double* weights, Py_ssize_t n, double* rows,
    Py_ssize_t ld,
) noexcept nogil:
    """The picked rows of a segment, in rising order, times their weights if there are any."""
    cdef RowUnits units = row_units(a, part)
    cdef Py_ssize_t i, j, at, later
    cdef double weight
    cdef double* x
    for i in range(n):
        x, at = rows + i * ld + (a.q - a.p), part.start + picked[i]
        if not in_place(a) and i % ROW_BLOCK == 0:
            gather_rows(a, part.start, picked + i, min(<Py_ssize_t>ROW_BLOCK, n - i), x, ld)
        weight = (weights[i] if weights != NULL else 1) * (a.root[at] if a.root != NULL else 1)
        if a.q > a.p:
            rows[i * ld] = weight
        if in_place(a):
            later = picked[i + 2] if i + 2 < n else min(picked[i] + 2, part.size - 1)
            loops.standardize_row(&units, raw_row(a, at), raw_row(a, part.start + later), weight, x)
        else:
            loops.standardize_row(&units, <const char*>x, <const char*>x, weight, x)
        for j in range(a.p if a.indicator != NULL else 0):
            if a.indicator[part.index * a.p + j]:
                x[j] = weight * (x[j] != 0)


cdef inline void gather_rows(
    const Matrix* a, Py_ssize_t start, const Py_ssize_t* picked, Py_ssize_t n, double* out, Py_ssize_t ld
) noexcept nogil:
    """Copy a few rows whose values lie apart. Read together, they share the cache's lines."""
    cdef Py_ssize_t i, j, p = a.p, stride = a.column_stride
    cdef int size = 4 if a.single else 8
    cdef const char* rows[<int>ROW_BLOCK]
    if a.blocks:
        for j in range(p):
            for i in range(n):
                out[i * ld + j] = raw_value(a, start + picked[i], j)
        return
    for i in range(n):
        rows[i] = raw_row(a, start + picked[i])
    if a.rows == NULL and a.row_stride == size and picked[n - 1] - picked[0] < n:
        loops.transpose_input(rows[0], size, p, stride, n, out, ld)
        return
    for j in range(p):
        prefetch(rows[n - 1] + (j + 16) * stride)  # the processor does not foresee steps this long
        for i in range(n if size == 8 else 0):
            out[i * ld + j] = (<const double*>(rows[i] + j * stride))[0]
        for i in range(n if size == 4 else 0):
            out[i * ld + j] = (<const float*>(rows[i] + j * stride))[0]


cdef struct Work:
    Pass job
    Py_ssize_t ld, room  # from one row of a panel to the next, and from one worker's panel to the next
    double* panels
    double* packed  # the factor, as doubles or as floats,
    double* column_squares  # and its columns' sums of squares
    Py_ssize_t first, stop, shares  # the rows that go into a shared Gram matrix, and the tasks that share it


cdef void add_to_gram(
    const Work* work, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t left, Py_ssize_t right, double* gram,
    double* moment, double* rows,
) noexcept nogil:
    """Add some rows to columns left to right of a Gram matrix, and to the moment unless it is NULL."""
    cdef const Pass* job = &work.job
    cdef Py_ssize_t[<int>PANEL_HEIGHT] picked
    cdef double[<int>PANEL_HEIGHT] roots
    cdef Py_ssize_t i, k, n, q = job.a.q
    cdef double weight
    cdef int sign
    cdef Products products
    for sign in range(1, -2, -2):  # add rows, then take rows away
        n = 0
        for i in range(first, stop):
            weight = sign * added_weight(job, i)
            if weight > 0:
                picked[n], roots[n] = i, sqrt(weight)
                n += 1
            if n == PANEL_HEIGHT or (n and i == stop - 1):
                fill_rows(job.a, job.part, picked, roots, n, rows, work.ld)
                products = Products(rows, work.ld, 0, n, 0, right, left, right, False, sign, gram, q)
                loops.add_products(&products)
                for k in range(n if moment != NULL else 0):
                    loops.add_scaled(moment, rows + k * work.ld, q, sign * roots[k] * job.y[picked[k]])
                n = 0


cdef int gram_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    cdef const Work* work = <const Work*>context
    cdef const Pass* job = &work.job
    cdef Py_ssize_t q = job.a.q, first = chunk * job.chunk_rows
    add_to_gram(
        work, first, min(first + job.chunk_rows, job.part.size), 0, q, job.gram + chunk * q * q,
        job.moment + chunk * q if job.moment != NULL else NULL, work.panels + worker * work.room,
    )
    return OK


cdef inline Py_ssize_t share_edge(const Work* work, Py_ssize_t share) noexcept nogil:
    """The column before which lie so many equal shares of a triangle."""
    cdef Py_ssize_t q = work.job.a.q, step = 3 * ROW_BLOCK
    if share == work.shares:
        return q
    return min(step * <Py_ssize_t>(q * sqrt(share / <double>work.shares) / step + 0.5), q)


cdef int gram_share(void* context, Py_ssize_t share, int worker) noexcept nogil:
    """Each entry is summed in the same order, however many shares there are."""
    cdef const Work* work = <const Work*>context
    add_to_gram(
        work, work.first, work.stop, share_edge(work, share), share_edge(work, share + 1), work.job.gram,
        work.job.moment if share == 0 else NULL, work.panels + worker * work.room,
    )
    return OK


cdef int shared_gram(Work* work, const Crew* crew) noexcept nogil:
    cdef Py_ssize_t q = work.job.a.q, size = work.job.part.size
    cdef int status = OK
    work.stop, work.shares = 0, min(crew.workers, q // (6 * ROW_BLOCK))
    while status == OK and work.stop < size:
        work.first = work.stop
        work.stop = min(work.first + PANEL_HEIGHT * (1 + <Py_ssize_t>(ROUND_WORK / PANEL_HEIGHT / q / q)), size)
        status = run(crew, work.shares, gram_share, work)
    return status


cdef inline void set_residual(const Pass* job, Py_ssize_t i, double fitted) noexcept nogil:
    job.residuals[i] = job.y[i] - fitted if job.y != NULL else fitted


cdef inline double pull(const Pass* job, Py_ssize_t i) noexcept nogil:
    """The multiple of a row that goes into the moment."""
    cdef double label = job.y[i] if job.residuals == NULL else job.residuals[i]
    return job.w[i] * (label * label if job.squared else label) if job.w[i] != 0 else 0


cdef inline void use_row(const Pass* job, Py_ssize_t i, const double* row, double* moment) noexcept nogil:
    """Do what needs no product of matrices, for a standardised row."""
    cdef Py_ssize_t q = job.a.q
    if job.residuals != NULL:
        set_residual(job, i, loops.dot(row, job.coef, q))
    if moment != NULL:
        loops.add_scaled(moment, row, q, pull(job, i))
    if job.leverage != NULL and job.factor == NULL:
        job.leverage[i] = loops.dot(row, row, q)


cdef inline void use_raw_rows(
    const Pass* job, const Py_ssize_t* picked, Py_ssize_t n, const char** rows, double* moment
) noexcept nogil:
    """The same for up to four raw rows, which is quicker than storing them standardised."""
    cdef RowUnits units = row_units(job.a, job.part)
    cdef Py_ssize_t k, first = job.a.q - job.a.p
    cdef double[4] roots, values
    for k in range(n):
        roots[k] = job.a.root[job.part.start + picked[k]] if job.a.root != NULL else 1
    if job.residuals != NULL:
        loops.dot_rows(&units, rows, job.coef + first, values)
        for k in range(n):
            set_residual(job, picked[k], roots[k] * (values[k] + (job.coef[0] if first else 0)))
    if moment != NULL:
        for k in range(4):
            values[k] = roots[k] * pull(job, picked[k]) if k < n else 0
            moment[0] += values[k] if first else 0
        loops.add_rows(&units, rows, values, moment + first)
    if job.leverage != NULL:
        loops.dot_rows(&units, rows, NULL, values)
        for k in range(n):
            job.leverage[picked[k]] = roots[k] * roots[k] * (values[k] + first)


cdef void use_rows(
    const Work* work, const Py_ssize_t* picked, Py_ssize_t n, double* panel, double* moment
) noexcept nogil:
    cdef const Pass* job = &work.job
    cdef const char* rows[8]
    cdef Py_ssize_t i, k
    for i in range(n):
        if job.a.indicator != NULL:
            fill_rows(job.a, job.part, picked + i, NULL, 1, panel, work.ld)
            use_row(job, picked[i], panel, moment)
        elif i % 4 == 0:
            if not in_place(job.a) and i % ROW_BLOCK == 0:
                gather_rows(job.a, job.part.start, picked + i, min(<Py_ssize_t>ROW_BLOCK, n - i), panel, work.ld)
            for k in range(8):
                if in_place(job.a):
                    rows[k] = raw_row(job.a, job.part.start + picked[min(i + k, n - 1)])
                else:
                    rows[k] = <const char*>(panel + min(i + k, n - 1) % ROW_BLOCK * work.ld)
            use_raw_rows(job, picked + i, min(4, n - i), rows, moment)


cdef int rows_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    cdef const Work* work = <const Work*>context
    cdef const Pass* job = &work.job
    cdef Py_ssize_t[<int>PANEL_HEIGHT] picked
    cdef Py_ssize_t i, n = 0, first = chunk * job.chunk_rows, stop = min(first + job.chunk_rows, job.part.size)
    cdef double* moment = job.moment + chunk * job.a.q if job.moment != NULL else NULL
    for i in range(first, stop):
        picked[n] = i
        n += job.residuals != NULL or job.leverage != NULL or job.w[i] != 0
        if n == PANEL_HEIGHT or i == stop - 1:
            use_rows(work, picked, n, work.panels + worker * work.room, moment)
            n = 0
    return OK


cdef Py_ssize_t rough_panel(const Work* work, Py_ssize_t first, Py_ssize_t n, double* rows) noexcept nogil:
    """Find some rows' leverage in single precision. Where that fails it is NaN; returns how often."""
    cdef const Pass* job = &work.job
    cdef float* short_rows = <float*>(rows + ROW_BLOCK * work.ld)
    cdef Py_ssize_t[<int>PANEL_HEIGHT] picked
    cdef double[<int>PANEL_HEIGHT] terms
    cdef double* h = job.leverage + first
    cdef Py_ssize_t i, k, failed = 0, batch = 1 if in_place(job.a) else ROW_BLOCK
    for i in range(n):
        picked[i] = first + i
    for i in range(n):
        k = i % batch
        if k == 0:
            fill_rows(job.a, job.part, picked + i, NULL, min(batch, n - i), rows, work.ld)
        use_row(job, first + i, rows + k * work.ld, NULL)
        terms[i] = loops.shorten(rows + k * work.ld, work.ld, work.column_squares, short_rows + i * work.ld)
    loops.norms_single(short_rows, n, work.ld, job.a.q, <const float*>work.packed, h)
    for i in range(n):
        if not (terms[i] <= CANCELLATION * h[i] and h[i] * job.fitted[first + i] <= MOST_HAT):
            h[i] = NAN
            failed += 1
    return failed


cdef int rough_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    """It gives up after a panel that mostly fails."""
    cdef const Work* work = <const Work*>context
    cdef Py_ssize_t n, first = chunk * work.job.chunk_rows, stop = min(first + work.job.chunk_rows, work.job.part.size)
    while first < stop:
        n = min(<Py_ssize_t>PANEL_HEIGHT, stop - first)
        if 2 * rough_panel(work, first, n, work.panels + worker * work.room) > n:
            break
        first += n
    return OK


cdef int exact_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    """Find the leverage that is still NaN."""
    cdef const Work* work = <const Work*>context
    cdef const Pass* job = &work.job
    cdef Py_ssize_t[<int>PANEL_HEIGHT] picked
    cdef double[<int>PANEL_HEIGHT] norms
    cdef Py_ssize_t i, k, n = 0, first = chunk * job.chunk_rows, stop = min(first + job.chunk_rows, job.part.size)
    cdef double* rows = work.panels + worker * work.room
    for i in range(first, stop):
        picked[n] = i
        n += job.leverage[i] != job.leverage[i]
        if n == PANEL_HEIGHT or (n and i == stop - 1):
            fill_rows(job.a, job.part, picked, NULL, n, rows, work.ld)
            loops.norms_double(rows, n, work.ld, job.a.q, work.packed, norms)
            for k in range(n):
                use_row(job, picked[k], rows + k * work.ld, NULL)
                job.leverage[picked[k]] = norms[k]
            n = 0
    return OK


cdef int find_leverage(Work* work, const Crew* crew, Py_ssize_t chunks) noexcept nogil:
    cdef const Pass* job = &work.job
    cdef Py_ssize_t i, j, left = 0, q = job.a.q
    cdef int status = OK
    for i in range(job.part.size):
        job.leverage[i] = NAN
    if job.fitted != NULL and q > ROUGH_FROM:
        loops.pack_single(job.factor, q, <float*>work.packed)
        for i in range(q):
            for j in range(i + 1):
                work.column_squares[j] += job.factor[i * q + j] * job.factor[i * q + j]
        status = run(crew, chunks, rough_chunk, work)
    for i in range(job.part.size):
        left += job.leverage[i] != job.leverage[i]
    if status != OK or not left:
        return status
    cdef Crew some = crew_for(crew, left * nanoseconds(job))
    loops.pack_double(job.factor, q, work.packed)
    return run(&some, chunks, exact_chunk, work)


cdef int wide_pass(const Pass* job, const Crew* crew, Py_ssize_t chunks) noexcept nogil:
    """Do a pass that has at most one of a Gram matrix and a factor. A shared Gram matrix is one chunk."""
    cdef Work work
    cdef Py_ssize_t q = job.a.q
    cdef bint with_factor = job.factor != NULL and job.leverage != NULL
    # An odd number of cache lines for each row spreads a column over the cache's sets.
    work.job, work.ld = job[0], (q + ROW_BLOCK - 1) // ROW_BLOCK * ROW_BLOCK | ROW_BLOCK
    work.room = work.ld * (PANEL_HEIGHT if with_factor or job.gram != NULL else ROW_BLOCK)
    cdef Py_ssize_t cleared = crew.workers * work.room + work.ld
    cdef void* memory = malloc((cleared + with_factor * (q + 48) * (q + 96) // 2 + ROW_BLOCK) * sizeof(double))
    cdef int status
    if memory == NULL:
        return NO_MEMORY
    work.column_squares = aligned(memory)
    work.panels, work.packed = work.column_squares + work.ld, work.column_squares + cleared
    memset(work.column_squares, 0, cleared * sizeof(double))
    if with_factor:
        status = find_leverage(&work, crew, chunks)
    elif job.gram == NULL:
        status = run(crew, chunks, rows_chunk, &work)
    else:
        status = shared_gram(&work, crew) if q > SHARED_GRAM else run(crew, chunks, gram_chunk, &work)
    free(memory)
    return status
