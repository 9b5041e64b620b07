"""The search for a clean core of rows: hidden clusters, concentration steps, and growth."""

import numpy as np

from libc.math cimport INFINITY, expm1, fabs, floor, sqrt
from libc.string cimport memcmp, memcpy, memset

from robuststat._core.cholesky cimport factorize, substitute
from robuststat._core.design cimport Design, part_apply, part_gram, run_pass
from robuststat._core.matrix cimport NARROW, Matrix, Pass, new_pass
from robuststat._core.parallel cimport NO_MEMORY, OK, reserve
from robuststat._core.segments cimport Part, Segments, doubles, flags, mark_lowest, median_where
from robuststat._core.vector cimport SLACK, sort


cdef enum:
    SKEW_STEPS = 6  # power iterations; a cluster that matters stands out after three or four
    TRIAL_STEPS = 3  # concentration steps from every start,
    FINAL_STEPS = 2  # and then from the best
    SCALE_STEPS = 4

cdef double BISQUARE = 1.5476  # gives the M-scale a breakdown point of a half


# One segment's regression, with room to work in.
cdef struct Fit:
    const Matrix* a
    const Part* part
    Py_ssize_t n, q
    double* gram
    double* factor
    double* moment
    double* coef
    double* w
    double* r
    double* h
    double* t
    double* best
    double* spare
    char* summed  # the rows of which gram and moment hold the sums,
    bint updatable  # if they hold any


cdef inline bint lay_out(Fit* f, const Matrix* a, const Part* part) noexcept nogil:
    cdef Py_ssize_t n = part.size, q = a.q
    cdef double* x = reserve(part.scratch, 2 * q * (q + 1) + 5 * n + 2 * (n + SLACK) + n // 8 + 1)
    cdef double* rows = x + 2 * q * (q + 1)
    f[0] = Fit(
        a, part, n, q, x, x + q * q, rows - 2 * q, rows - q, rows, rows + n, rows + 2 * n, rows + 3 * n, rows + 4 * n,
        rows + 5 * n, <char*>(rows + 7 * n + 2 * SLACK), False,
    )
    return x != NULL


cdef inline double dot(const double* w, const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t i
    for i in range(0, n - 1, 2):
        even += w[i] * a[i] * b[i]
        odd += w[i + 1] * a[i + 1] * b[i + 1]
    return even + odd + (w[n - 1] * a[n - 1] * b[n - 1] if n % 2 else 0)


cdef struct Skew:
    const Matrix* a
    const char* use
    const double* y
    double* direction
    double* joint


cdef int most_skewed(Fit* f, const double* extra, double count, double* z) noexcept nogil:
    """Find the projection z of the whitened rows, with `extra` as one more column, of largest third moment.

    Each power iteration regresses z ** 2 on the columns. With `extra`, z ends up with its sign turned.
    """
    cdef Py_ssize_t i, n = f.n
    cdef double mean, pull, size
    cdef Pass job = new_pass(f.a, f.part, f.t if extra != NULL else NULL)
    job.coef, job.residuals, job.w, job.moment, job.squared = f.coef, z, f.w, f.moment, True
    for i in range(n):
        f.t[i] = f.h[i] + (extra[i] * extra[i] if extra != NULL else 0)
    cdef int status = part_gram(f.a, f.part, f.w, NULL, f.t, NULL, f.moment)
    pull = dot(f.w, f.t, extra, n) if extra != NULL else 0
    for _ in range(SKEW_STEPS):
        mean = f.moment[0] / count
        substitute(f.factor, True, f.moment, f.q, f.coef)
        f.coef[0] -= mean
        for i in range(n if extra != NULL else 0):
            f.t[i] = -pull * extra[i]
        memset(f.moment, 0, f.q * sizeof(double))
        status |= run_pass(job, n)
        if status != OK:
            break
        size = 1 / (mean * mean) if mean > 1e-100 else 0
        for i in range(f.q):
            f.moment[i] *= size
        pull = size * dot(extra, z, z, n) if extra != NULL else 0  # extra is 0 in the rows not used
    return status


cdef int skew_step(void* context, const Part* part) noexcept nogil:
    cdef const Skew* s = <const Skew*>context
    cdef Fit f
    cdef Py_ssize_t i
    cdef const double* y = s.y + part.start
    if not lay_out(&f, s.a, part):
        return NO_MEMORY
    for i in range(f.n):
        f.w[i] = s.use[part.start + i]
    cdef int status = part_gram(f.a, part, f.w, NULL, y, f.gram, f.moment)
    cdef double count = f.gram[0]
    status |= factorize(part.crew, f.gram, NULL, f.q, f.factor, True)
    substitute(f.factor, True, f.moment, f.q, f.coef)
    status |= part_apply(f.a, part, f.coef, y, f.r, f.factor, f.h, f.w)
    cdef double unit = 1 / sqrt(dot(f.w, f.r, f.r, f.n) + 1e-20)
    for i in range(f.n):
        f.r[i] = f.r[i] * unit if f.w[i] else 0
        f.h[i] = f.h[i] if f.w[i] else 0
    status |= most_skewed(&f, NULL, count, f.best)
    memcpy(s.direction + part.index * f.q, f.coef, f.q * sizeof(double))
    return status | most_skewed(&f, f.r, count, s.joint + part.start)


def skew(Design design not None, use not None, y not None, active):
    """Look for a cluster among the rows in `use`, as it skews whatever projection shows it.

    Returns the most skewed direction of the design, which has an intercept, and the rows'
    most skewed projection once the labels count as a column too.
    """
    cdef Segments segments = design.segments
    cdef Py_ssize_t q = design.width
    direction, joint = np.zeros((segments.count, q)), np.zeros(segments.total)
    cdef Skew s = Skew(
        &design.matrix, flags(use, segments.total), doubles(y, segments.total),
        doubles(direction, segments.count * q), doubles(joint, segments.total),
    )
    segments.each(active, 20.0 * q + q * q / 8.0, skew_step, &s)
    return direction, joint


cdef struct Search:
    const Matrix* a
    const double* y
    const char* eligible
    const double* starts
    Py_ssize_t n_starts, total
    const double* size
    const double* ridge
    char* core


cdef int concentrate_once(Fit* f, const Search* s) noexcept nogil:
    """Fit the rows marked in f.w, and set f.t to every row's studentized deleted residual."""
    cdef Py_ssize_t i, n = f.n, q = f.q
    cdef const double* y = s.y + f.part.start
    cdef double ridge = s.ridge[f.part.index], size = s.size[f.part.index]
    # In a wide design with rows to spare, leverage costs the most and varies the least.
    cdef bint exact = q <= NARROW or size < 2 * q
    cdef int status = part_gram(f.a, f.part, f.w, f.summed if f.updatable else NULL, y, f.gram, f.moment)
    f.updatable = q > NARROW
    for i in range(n if f.updatable else 0):
        f.summed[i] = f.w[i] != 0
    for i in range(q - f.a.p, q):
        f.coef[i] = f.gram[i * q + i]
        f.gram[i * q + i] += ridge
    status |= factorize(f.part.crew, f.gram, NULL, q, f.factor, exact)
    for i in range(q - f.a.p, q):
        f.gram[i * q + i] = f.coef[i]
    substitute(f.factor, exact, f.moment, q, f.coef)
    status |= part_apply(f.a, f.part, f.coef, y, f.r, f.factor, f.h if exact else NULL, f.w)
    for i in range(0 if exact else n):
        f.h[i] = q / size if f.w[i] else q / (size - q)
    for i in range(n):
        f.t[i] = fabs(f.r[i]) / sqrt(max(1 + (1 - 2 * f.w[i]) * f.h[i], 1e-10))
    return status


cdef int concentrate_from(Fit* f, const Search* s, int steps) noexcept nogil:
    """Refit the rows of lowest f.t, `steps` times or until they stay the same."""
    cdef int step, status = OK
    for step in range(steps):
        mark_lowest(f.t, s.eligible + f.part.start, f.n, <Py_ssize_t>s.size[f.part.index], f.spare, f.h)
        if status != OK or (step and memcmp(f.h, f.w, f.n * sizeof(double)) == 0):
            break
        memcpy(f.w, f.h, f.n * sizeof(double))
        status = concentrate_once(f, s)
    return status


cdef double m_scale(const double* t, const char* where, Py_ssize_t n, Py_ssize_t q, double* spare) noexcept nogil:
    """The bisquare M-scale, by fixed-point steps from the median. Any q rows can be fitted, so they do not count."""
    cdef double u, unit, total, scale = median_where(t, where, n, spare) / 0.6745
    cdef Py_ssize_t i, count = 0
    for i in range(n):
        spare[count] = t[i] * t[i]
        count += where[i]
    for _ in range(SCALE_STEPS if scale > 1e-100 else 0):
        total, unit = 0, 1 / (BISQUARE * scale) ** 2
        for i in range(count):
            u = 1 - spare[i] * unit
            u = 0.5 * (u + fabs(u))
            total += u * u * u
        scale *= sqrt(2 * (count - total) / max(count - q, count / 2.0))
    return scale


cdef int search_step(void* context, const Part* part) noexcept nogil:
    cdef const Search* s = <const Search*>context
    cdef Fit f
    cdef Py_ssize_t i, start
    cdef double scale, least = INFINITY
    cdef int status
    if not lay_out(&f, s.a, part):
        return NO_MEMORY
    for start in range(s.n_starts):
        memcpy(f.t, s.starts + start * s.total + part.start, f.n * sizeof(double))
        status = concentrate_from(&f, s, TRIAL_STEPS if f.q <= NARROW else TRIAL_STEPS - 1)
        if status != OK:
            return status
        scale = m_scale(f.t, s.eligible + part.start, f.n, f.q, f.spare)
        if start == 0 or scale < least * (1 - 1e-9):
            least, f.best, f.t = scale, f.t, f.best
    f.t = f.best
    status = concentrate_from(&f, s, FINAL_STEPS - 1)
    mark_lowest(f.t, s.eligible + part.start, f.n, <Py_ssize_t>s.size[part.index], f.spare, f.w)
    for i in range(f.n):
        s.core[part.start + i] = f.w[i] != 0
    return status


def concentrate(Design design not None, y not None, eligible not None, starts not None, size not None, ridge not None):
    """Mark a core of `size` eligible rows in each segment.

    Each row of `starts` ranks the rows, best first. From each, the fit is concentrated on the rows that
    it fits best; the start that ends with the least robust scale wins.
    """
    cdef Segments segments = design.segments
    cdef Py_ssize_t total = segments.total, q = design.width
    core = np.empty(total, bool)
    cdef Search s = Search(
        &design.matrix, doubles(y, total), flags(eligible, total), doubles(starts, len(starts) * total), len(starts),
        total, doubles(size, segments.count), doubles(ridge, segments.count), flags(core, total),
    )
    segments.each(None, 200 + 2.0 * q * q, search_step, &s)
    return core


def core_sizes(rows not None, rank not None, shrink not None, double spare):
    """About half the rows that the parameters leave over.

    A core has `spare` rows more than parameters, up to three quarters of all. With shrinkage, 80% is enough.
    """
    cdef Py_ssize_t k, count = len(rows)
    cdef const double* n = doubles(rows, count)
    cdef const double* p = doubles(rank, count)
    cdef const char* shrunk = flags(shrink, count)
    sizes = np.empty(count)
    cdef double* size = doubles(sizes, count)
    for k in range(count):
        size[k] = max(floor((n[k] + p[k] + 1) / 2), min(p[k] + spare, floor((3 * n[k] + 1) / 4)))
        size[k] = min(size[k], floor(0.8 * n[k] + 0.5) if shrunk[k] else n[k])
    return sizes


cdef inline double widened(double z, double df, double cap) noexcept nogil:
    return min(sqrt(df * expm1(z * z / (df - 0.5))), cap)


def student_cut(double z, df not None, cap=None):
    """The quantiles of Student's t with about the tail area of z normal sd (Wallace, 1959), up to a cap."""
    cdef Py_ssize_t k, count = len(df)
    cdef const double* freedom = doubles(df, count)
    cdef const double* most = doubles(cap, count)
    out = np.empty(count)
    cdef double* cut = doubles(out, count)
    for k in range(count):
        cut[k] = widened(z, max(freedom[k], 1), most[k] if most != NULL else INFINITY)
    return out


cdef struct Growth:
    const double* t
    const double* limits
    double cut, margin
    char* keep
    double* scale
    double* changed


cdef int grow_step(void* context, const Part* part) noexcept nogil:
    cdef const Growth* g = <const Growth*>context
    cdef const double* t = g.t + part.start
    cdef const double* limits = g.limits + 5 * part.index
    cdef double least = limits[0], dof = limits[1], share = limits[2], lowest = limits[3], cap = limits[4]
    cdef double total = 0, near = (min(g.cut, cap) - g.margin) ** 2, scale = 0, cut = 0
    cdef Py_ssize_t i, changed = 0, taken = 0, n = part.size
    cdef double* u = reserve(part.scratch, n)
    if u == NULL:
        return NO_MEMORY
    for i in range(n):
        u[i] = t[i] if t[i] == t[i] else INFINITY
    sort(u, n)
    while taken < n:
        total += u[taken] * u[taken]
        taken += 1
        if taken == n or (taken >= least and u[taken] * u[taken] * taken > near * total) or u[taken] == INFINITY:
            scale = max(sqrt(total / taken), lowest)
            cut = widened(g.cut, max(taken - dof, share * taken, 1), cap)
            if taken == n or u[taken] > (cut - g.margin) * scale:
                break
    cut = max(cut * scale, u[taken - 1]) if n else 0
    for i in range(n):
        changed += g.keep[part.start + i] != (t[i] <= cut)
        g.keep[part.start + i] = t[i] <= cut
    g.scale[part.index], g.changed[part.index] = scale, changed
    return OK


def grow(
    Segments segments not None, t not None, limits not None, double cut, double margin, keep not None,
    scale not None, active,
):
    """Take the rows in order of t, up to the first gap, and keep those within the cut of their root mean square.

    `limits` has five columns: the fewest rows, the fit's degrees of freedom, the least share of the rows that
    count as residual ones, the least scale, and the widest cut. Updates keep and scale, and returns how many
    rows changed sides.
    """
    changed = np.zeros(segments.count)
    cdef Growth g = Growth(
        doubles(t, segments.total), doubles(limits, 5 * segments.count), cut, margin, flags(keep, segments.total),
        doubles(scale, segments.count), doubles(changed, segments.count),
    )
    segments.each(active, 8, grow_step, &g)
    return changed
