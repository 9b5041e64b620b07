"""Evaluates weight functions: the built-in formulas, and C functions from outside."""

from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport NAN, exp, expm1, pow
from libc.stdint cimport intptr_t
from libc.string cimport memcpy

from robuststat._core.parallel cimport OK, Crew, Watch, run


cdef enum:
    BLOCK = 512  # values that pass through a formula's loops while they are in the first cache
    TASK = 1 << 15
    MAX_MULTIPLIED = 64  # the largest exponent for which multiplying beats pow

# Larger badness counts as this much, so that its tenth power is still finite.
cdef double LARGEST = 1e30
MAX_BADNESS = LARGEST

# Formulas may overwrite z. `data` points at their constants.
ctypedef void (*Loop)(double* z, double* out, intptr_t n, void* data) noexcept nogil


cdef void power(const double* z, double* out, intptr_t n, double exponent) noexcept nogil:
    """out = z ** exponent, for an exponent above 0."""
    cdef intptr_t i
    cdef int bit = MAX_MULTIPLIED, whole
    if exponent > MAX_MULTIPLIED or exponent != <int>exponent:
        for i in range(n):
            out[i] = pow(z[i], exponent)
        return
    whole = <int>exponent
    while bit > whole:
        bit >>= 1
    memcpy(out, z, n * sizeof(double))
    while bit > 1:
        bit >>= 1
        if whole & bit:
            for i in range(n):
                out[i] = out[i] * out[i] * z[i]
        else:
            for i in range(n):
                out[i] = out[i] * out[i]


cdef void rational(double* z, double* out, intptr_t n, void* data) noexcept nogil:
    cdef intptr_t i
    power(z, out, n, (<double*>data)[0] + 1)
    for i in range(n):
        out[i] = 1 / (1 + out[i])


cdef void exp_linear(double* z, double* out, intptr_t n, void* data) noexcept nogil:
    cdef intptr_t i
    for i in range(n):
        out[i] = 1 / (1 + max(expm1(z[i]) - z[i], 0.0))


cdef void exponential(double* z, double* out, intptr_t n, void* data) noexcept nogil:
    cdef intptr_t i
    power(z, out, n, (<double*>data)[0] + 1)
    for i in range(n):
        out[i] = exp(-out[i])


cdef void smooth_cutoff(double* z, double* out, intptr_t n, void* data) noexcept nogil:
    cdef intptr_t i
    cap(z, z, n, 1, 1)
    power(z, out, n, (<double*>data)[0])
    for i in range(n):
        out[i] = (1 - out[i]) / (1 - out[i] + out[i] * z[i])


cdef void cutoff(double* z, double* out, intptr_t n, void* data) noexcept nogil:
    cdef intptr_t i
    for i in range(n):
        out[i] = 1.0 if z[i] < 1 else 0.0


cdef void polynomial(double* z, double* out, intptr_t n, void* data) noexcept nogil:
    cdef double a = (<double*>data)[0], b = (<double*>data)[1], s
    cdef intptr_t i
    for i in range(n):
        out[i] = max((b - z[i]) / (b - a), 0.0)
    cap(out, out, n, 1, 1)
    for i in range(n):  # in s = 1 - t, where small weights keep their digits
        s = out[i]
        out[i] = min(s * s * s * (10 + s * (6 * s - 15)), 1.0)


cdef void huber(double* z, double* out, intptr_t n, void* data) noexcept nogil:
    cdef double k = (<double*>data)[0]
    cdef intptr_t i
    for i in range(n):
        out[i] = k / max(z[i], k)


cdef void tukey(double* z, double* out, intptr_t n, void* data) noexcept nogil:
    cdef double c = (<double*>data)[0], t
    cdef intptr_t i
    cap(z, z, n, 1, c)
    for i in range(n):
        t = z[i] / c
        out[i] = (1 - t * t) * (1 - t * t)


cdef void hampel(double* z, double* out, intptr_t n, void* data) noexcept nogil:
    cdef double b = (<double*>data)[1], c = (<double*>data)[2]
    cdef intptr_t i
    huber(z, out, n, data)
    cap(z, z, n, 1, c)
    for i in range(n):
        out[i] *= (c - max(z[i], b)) / (c - b)


cdef inline void cap(const double* z, double* out, intptr_t n, double factor, double most) noexcept nogil:
    """out = minimum(factor * z, most)."""
    cdef intptr_t i
    for i in range(n):
        out[i] = min(factor * z[i], most)


cdef Loop find_loop(str name) except NULL:
    if name == "rational":
        return rational
    if name == "exp_linear":
        return exp_linear
    if name == "exponential":
        return exponential
    if name == "smooth_cutoff":
        return smooth_cutoff
    if name == "cutoff":
        return cutoff
    if name == "polynomial":
        return polynomial
    if name == "huber":
        return huber
    if name == "tukey":
        return tukey
    if name == "hampel":
        return hampel
    raise ValueError(f"Unknown formula {name!r}.")


cdef struct Job:
    Loop loop
    void* data
    const double* z
    double* out
    Py_ssize_t n
    double harshness
    bint foreign


cdef int fill_part(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef double block[BLOCK]
    cdef Py_ssize_t i, n, start = index * TASK, stop = min(start + TASK, job.n)
    while start < stop:
        n = min(<Py_ssize_t>BLOCK, stop - start)
        cap(job.z + start, block, n, job.harshness, LARGEST)
        if job.foreign:  # what it leaves unwritten must not pass for a weight
            for i in range(n):
                job.out[start + i] = NAN
        job.loop(block, job.out + start, n, job.data)
        start += n
    return OK


cdef class Kernel:
    """A weight function in C: a formula's name and constants, or a capsule with a checked signature."""

    cdef Loop loop
    cdef void* data
    cdef double constants[3]
    cdef object capsule

    def __cinit__(self, source, *constants):
        if isinstance(source, str):
            self.loop, self.data = find_loop(source), self.constants
            self.constants = (constants + (0, 0, 0))[:3]
        else:
            self.loop = <Loop>PyCapsule_GetPointer(source, PyCapsule_GetName(source))
            self.data, self.capsule = PyCapsule_GetContext(source), source

    def fill(self, const double[::1] z, double[::1] out, double harshness, int workers):
        """Write v(harshness * z) into out. A foreign function stays on the calling thread."""
        cdef Py_ssize_t n = z.shape[0]
        if out.shape[0] != n:
            raise ValueError(f"out has {out.shape[0]} values, but z has {n}.")
        if n == 0:
            return
        cdef Job job = Job(self.loop, self.data, &z[0], &out[0], n, harshness, self.capsule is not None)
        cdef Watch watch = Watch()
        cdef Crew crew = Crew(1 if job.foreign else workers, False, <void*>watch)
        cdef int status
        with nogil:
            status = run(&crew, (n + TASK - 1) // TASK, fill_part, &job)
        watch.check(status)


def first_invalid(const double[::1] weights):
    """Return the position of the first value that is not in [0, 1], or -1."""
    cdef Py_ssize_t i
    for i in range(weights.shape[0]):
        if not (weights[i] >= 0 and weights[i] <= 1):
            return i
    return -1
