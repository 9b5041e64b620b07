"""A block of regressions, each with its own rows, keeps every per-row vector in one flat array."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.stdlib cimport calloc, free
from libc.string cimport memchr

from robuststat._core.parallel cimport NO_MEMORY, OK, Watch, crew_for, reserve, run
from robuststat._core.selection cimport select, select_median
from robuststat._core.vector cimport SLACK

cnp.import_array()


cdef void* data(array, int type_number, Py_ssize_t size) except? NULL:
    if array is None:
        return NULL
    if not (
        isinstance(array, cnp.ndarray) and cnp.PyArray_TYPE(array) == type_number
        and cnp.PyArray_ISCARRAY_RO(array) and cnp.PyArray_SIZE(array) == size
    ):
        raise ValueError(f"A kernel needs a contiguous array of {size} values, got {array!r:.80}.")
    return cnp.PyArray_DATA(array)


cdef double* doubles(array, Py_ssize_t size) except? NULL:
    """The data of a float64 array that has this size; NULL for None."""
    return <double*>data(array, cnp.NPY_DOUBLE, size)


cdef char* flags(array, Py_ssize_t size) except? NULL:
    """The data of a boolean array that has this size; NULL for None."""
    return <char*>data(array, cnp.NPY_BOOL, size)


def some(cnp.ndarray mask not None):
    """mask.any(), at a twentieth of the cost for a short one."""
    cdef Py_ssize_t size = cnp.PyArray_SIZE(mask)
    return memchr(flags(mask, size), 1, size) != NULL


cdef struct Round:
    const Py_ssize_t* edges
    const char* active
    Py_ssize_t count, per_task
    Step step
    void* context
    Crew within
    Buffer* scratch


cdef int do_task(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef Round* r = <Round*>context
    cdef Part part = Part(0, 0, 0, &r.within, r.scratch + worker)
    cdef Py_ssize_t k
    cdef int status
    for k in range(task * r.per_task, min((task + 1) * r.per_task, r.count)):
        if r.active == NULL or r.active[k]:
            part.index, part.start, part.size = k, r.edges[k], r.edges[k + 1] - r.edges[k]
            status = r.step(r.context, &part)
            if status != OK:
                return status
    return OK


cdef struct Reduction:
    const double* values
    const char* where
    const double* counts
    double* out


cdef class Segments:
    """Consecutive runs of a flat array, of the given sizes, and the threads that may work on them."""

    def __cinit__(self, sizes, int workers):
        self.sizes = np.array(sizes, np.intp)
        self.count, self.workers = len(self.sizes), max(workers, 1)
        self.offsets = np.zeros(self.count + 1, np.intp)
        cdef const Py_ssize_t* lengths = <Py_ssize_t*>cnp.PyArray_DATA(self.sizes)
        cdef Py_ssize_t* edges = <Py_ssize_t*>cnp.PyArray_DATA(self.offsets)
        cdef Py_ssize_t k
        for k in range(self.count):
            if lengths[k] < 0:
                raise ValueError("sizes must not be negative.")
            edges[k + 1] = edges[k] + lengths[k]
        self.edges, self.total = edges, edges[self.count]

    cdef int each(self, active, double cost, Step step, void* context) except -1:
        """Run a step, which takes about `cost` ns a row, on each active segment.

        Threads share out the segments. A lone one has them to itself, to use where that pays.
        """
        cdef Watch watch = Watch()
        cdef Round r
        cdef Py_ssize_t k, rows = 0
        cdef int worker, status
        r.edges, r.active, r.count, r.step, r.context = self.edges, flags(active, self.count), self.count, step, context
        for k in range(self.count):
            rows += (self.edges[k + 1] - self.edges[k]) * (r.active == NULL or r.active[k] != 0)
        cdef Crew across = Crew(self.workers if self.count > 1 else 1, False, <void*>watch)
        across, r.within = crew_for(&across, rows * cost), Crew(1 if self.count > 1 else self.workers, False, NULL)
        if across.workers == 1:
            r.within.watch = across.watch
        r.per_task = self.count // (16 * across.workers) + 1
        r.scratch = <Buffer*>calloc(across.workers, sizeof(Buffer))
        if r.scratch == NULL:
            raise MemoryError
        with nogil:
            status = run(&across, (r.count + r.per_task - 1) // r.per_task, do_task, &r)
            for worker in range(across.workers):
                free(r.scratch[worker].data)
            free(r.scratch)
        return watch.check(status)

    def spread(self, values):
        """One value for each segment, in a form that broadcasts against the rows."""
        if self.count != 1:
            return np.repeat(values, self.sizes)
        # NumPy has no vector loop for a mask and a single flag.
        return np.full(self.total, values[0]) if self.total > 2000 and values.dtype == bool else values[0]

    def sums(self, values, where=None):
        """Sum each segment's values where `where` holds; with values=None, count those rows."""
        out = np.empty(self.count)
        cdef Reduction r = Reduction(
            doubles(values, self.total), flags(where, self.total), NULL, doubles(out, self.count)
        )
        self.each(None, 0.5, sum_step, &r)
        return out

    def medians(self, values, where=None):
        """The median of each segment's values where `where` holds, or NaN if it never does."""
        out = np.empty(self.count)
        cdef Reduction r = Reduction(
            doubles(values, self.total), flags(where, self.total), NULL, doubles(out, self.count)
        )
        self.each(None, 4, median_step, &r)
        return out

    def z_scores(self, values, where=None):
        """Measure values from the median of those where `where` holds, in their robust sd plus 1e-9."""
        out = np.empty(self.total)
        cdef Reduction r = Reduction(
            doubles(values, self.total), flags(where, self.total), NULL, doubles(out, self.total)
        )
        self.each(None, 8, z_step, &r)
        return out

    def lowest(self, values, where, counts):
        """Mark with 1.0 each segment's `counts` lowest values where `where` holds, and their ties."""
        out = np.empty(self.total)
        cdef Reduction r = Reduction(
            doubles(values, self.total), flags(where, self.total), doubles(counts, self.count), doubles(out, self.total)
        )
        self.each(None, 4, lowest_step, &r)
        return out


cdef int sum_step(void* context, const Part* part) noexcept nogil:
    cdef Reduction* r = <Reduction*>context
    cdef Py_ssize_t i, k, count = 0, n = part.size
    cdef const double* x = r.values + part.start if r.values != NULL else NULL
    cdef const char* where = &r.where[part.start] if r.where != NULL else NULL
    cdef double[4] sums = [0, 0, 0, 0]
    cdef unsigned char some
    if x == NULL:
        for i in range(n // 128):
            some = 0
            for k in range(128):
                some += where[128 * i + k]
            count += some
        for i in range(n - n % 128, n):
            count += where[i]
    else:
        for i in range(n // 4):
            for k in range(4):
                sums[k] += chosen(x, where, 4 * i + k)
        for k in range(n % 4):
            sums[k] += chosen(x, where, n - n % 4 + k)
    r.out[part.index] = count + (sums[0] + sums[1]) + (sums[2] + sums[3])
    return OK


cdef inline double chosen(const double* x, const char* where, Py_ssize_t i) noexcept nogil:
    cdef double[2] choice = [0, x[i]]  # indexing avoids a branch that cannot be predicted
    return choice[where == NULL or where[i] != 0]


cdef inline Py_ssize_t gather(const double* x, const char* where, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(n):
        out[count] = x[i]
        count += (where == NULL or where[i] != 0) & (x[i] == x[i])
    return count


cdef double median_where(const double* x, const char* where, Py_ssize_t n, double* spare) noexcept nogil:
    """np.nanmedian(x[where]). `spare` has room for 2 * (n + SLACK) values."""
    return select_median(spare, gather(x, where, n, spare), spare + n + SLACK)


cdef void mark_lowest(
    const double* x, const char* where, Py_ssize_t n, Py_ssize_t count, double* spare, double* marks
) noexcept nogil:
    """Ties all go in, rounding aside, so that the order of the rows cannot matter."""
    cdef double[2] pair = [INFINITY, INFINITY]
    cdef Py_ssize_t i, present = gather(x, where, n, spare)
    if 0 < count < present:
        select(spare, present, count - 1, spare + n + SLACK, pair)
    cdef double limit = pair[1] * (1 + 1e-9)
    for i in range(n):
        marks[i] = (where == NULL or where[i] != 0) & (x[i] <= limit)


cdef int median_step(void* context, const Part* part) noexcept nogil:
    cdef Reduction* r = <Reduction*>context
    cdef double* spare = reserve(part.scratch, 2 * (part.size + SLACK))
    if spare == NULL:
        return NO_MEMORY
    r.out[part.index] = median_where(
        r.values + part.start, r.where + part.start if r.where != NULL else NULL, part.size, spare
    )
    return OK


cdef int z_step(void* context, const Part* part) noexcept nogil:
    cdef Reduction* r = <Reduction*>context
    cdef Py_ssize_t i, n = part.size
    cdef double* spare = reserve(part.scratch, 2 * (n + SLACK))
    if spare == NULL:
        return NO_MEMORY
    cdef const double* x = r.values + part.start
    cdef double* z = r.out + part.start
    cdef double centre = median_where(x, r.where + part.start if r.where != NULL else NULL, n, spare)
    for i in range(n):
        z[i] = fabs(x[i] - centre)
    cdef double sd = median_where(z, r.where + part.start if r.where != NULL else NULL, n, spare) / NORMAL_MAD + 1e-9
    for i in range(n):
        z[i] = (x[i] - centre) / sd
    return OK


cdef int lowest_step(void* context, const Part* part) noexcept nogil:
    cdef Reduction* r = <Reduction*>context
    cdef double* spare = reserve(part.scratch, 2 * (part.size + SLACK))
    if spare == NULL:
        return NO_MEMORY
    mark_lowest(
        r.values + part.start, r.where + part.start if r.where != NULL else NULL, part.size,
        <Py_ssize_t>r.counts[part.index], spare, r.out + part.start,
    )
    return OK
