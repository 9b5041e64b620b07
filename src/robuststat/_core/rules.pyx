"""Turns one slice into a verdict: a lower bound, an upper bound, and a centre to sum about.

The two order statistics are rules too: MEDIAN answers in the centre and MAD in the scale.
"""

import numpy as np

from libc.math cimport INFINITY, NAN, fabs, isfinite

from robuststat._core.impact cimport printed_bounds, printed_depth, safeguarded_bounds, start_depth, unsorted_bounds
from robuststat._core.order cimport at, finite_ends, from_bottom, from_top, order_all, sorted_values
from robuststat._core.parallel cimport OK, RAISED, Watch
from robuststat._core.selection cimport Middle, find_middle, sorted_middle
from robuststat._core.source cimport BLOCK, block, read, rounding
from robuststat._core.tails cimport FRESH, MISSED, UNSORTED, sort_tails, sweep
from robuststat._core.vector cimport LANES, loops, set_window


cdef enum:
    WORTH_CLIMBING = 64  # fewer values in the tails are sorted at once
    MAD_MIN_COUNT = 4  # Algorithm 4 leaves smaller samples alone


cdef class Rule:
    """A rule's settings, in the form that the kernels read."""

    def __cinit__(
        self, Method method, *, side="both", remove=False, core=0.9, max_impact=0.2, fraction=0.0,
        const double[:, ::1] cutoffs=None, limits=(-INFINITY, INFINITY), callback=None,
    ):
        self.table, self.callback = cutoffs, callback
        self.settings.method, self.settings.remove = method, remove
        self.settings.lower, self.settings.upper = side != "upper", side != "lower"
        self.settings.impact = Impact(core, max_impact)
        self.settings.fraction, self.settings.limits = fraction, limits
        self.settings.callback = <void*>callback
        if method == MAD_REMOVAL:
            self.settings.cutoffs, self.settings.tabulated = &cutoffs[0, 0], cutoffs.shape[1]

    def cutoffs(self, Py_ssize_t count):
        """MAD Removal's lower and upper cutoff for a slice of `count` values."""
        if self.settings.method != MAD_REMOVAL or count < 0:
            raise ValueError("Only MAD Removal has cutoffs, and only for counts from 0.")
        return cutoff(&self.settings, 0, count), cutoff(&self.settings, 1, count)


def tie(bint single):
    """The relative distance within which values count as equal: for float32 input, or for any other."""
    return rounding(single)


cdef inline Py_ssize_t winsorized(const Settings* rule, Py_ssize_t count) noexcept nogil:
    return min(<Py_ssize_t>(rule.fraction * count * (1 + 1e-12)), (count - 1) // 2)


cdef Py_ssize_t depth(const void* settings, Py_ssize_t count) noexcept nogil:
    cdef const Settings* rule = <const Settings*>settings
    if rule.method == WINSORIZE:
        return 1 + winsorized(rule, count)
    if rule.method == PRINTED_IMPACT:
        return 1 + printed_depth(&rule.impact, count)
    return 1 + start_depth(&rule.impact, count)


cdef inline double cutoff(const Settings* rule, int side, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t last = rule.tabulated - 1
    cdef double value = rule.cutoffs[side * rule.tabulated + min(count, last)]
    if count <= last or not isfinite(value):
        return value
    return rule.limits[side] + (value - rule.limits[side]) * last / count


cdef inline bint judge_middle(
    const Settings* rule, const Middle* middle, double tolerance, Window* verdict
) noexcept nogil:
    """False where the MAD gives no scale, and the tails must decide."""
    verdict[0] = Window(NAN, NAN, middle.median, middle.mad)
    if rule.method != MAD_REMOVAL:
        return True
    verdict.scale = 1
    if middle.count < MAD_MIN_COUNT or not tolerance * fabs(middle.median) < middle.mad < INFINITY:
        return False
    verdict.lower = middle.median - cutoff(rule, 0, middle.count) * middle.mad
    verdict.upper = middle.median + cutoff(rule, 1, middle.count) * middle.mad
    return True


cdef inline int judge_tails(const Settings* rule, const Ordered* o, Window* verdict) noexcept nogil:
    cdef Py_ssize_t first, last
    cdef int status = OK
    verdict[0] = Window(NAN, NAN, o.centre, 1)
    if o.count == 0:
        return OK
    if rule.method == WINSORIZE:
        verdict.lower = at(o, from_bottom(o, winsorized(rule, o.count)))
        verdict.upper = at(o, from_top(o, winsorized(rule, o.count)))
    elif rule.method == PRINTED_IMPACT:
        printed_bounds(o, &rule.impact, verdict)
    elif rule.method == IMPACT or o.count >= MAD_MIN_COUNT:
        status = safeguarded_bounds(o, &rule.impact, verdict)
    elif finite_ends(o, &first, &last):
        verdict.lower, verdict.upper = at(o, first), at(o, last)

    if not (rule.lower and rule.upper):
        # Impact Clipping never leaves an infinity, even on its open side.
        if (rule.method == IMPACT or rule.method == PRINTED_IMPACT) and finite_ends(o, &first, &last):
            open_side(rule, verdict, at(o, first), at(o, last))
        else:
            open_side(rule, verdict, -INFINITY, INFINITY)
    return status


cdef inline void open_side(const Settings* rule, Window* verdict, double lower, double upper) noexcept nogil:
    if rule.lower:
        verdict.upper = upper
    else:
        verdict.lower = lower


cdef inline bint needs_middle(const Settings* rule) noexcept nogil:
    return rule.method == MAD_REMOVAL or rule.method == MEDIAN or rule.method == MAD


cdef inline bint is_default(const Settings* rule) noexcept nogil:
    return rule.method == IMPACT and rule.lower and rule.upper


cdef int judge_listed(const Settings* rule, const Ordered* o, Window* verdict) noexcept nogil:
    """Judge a slice that hides no value, by any rule but a callback."""
    cdef Middle middle
    if rule.method == WINDOW:
        verdict[0] = Window(rule.limits[0], rule.limits[1], o.centre, 1)
        return OK
    if needs_middle(rule):
        sorted_middle(o, rule.method != MEDIAN, &middle)
        if judge_middle(rule, &middle, o.tie, verdict):
            return OK
    return judge_tails(rule, o, verdict)


cdef int judge_tile(
    const Settings* rule, const Walk* walk, const double* u, Py_ssize_t rows, double tolerance, Lanes* verdicts
) noexcept nogil:
    """Judge each lane of a sorted tile, by a rule that depends on order."""
    cdef Ordered o
    cdef Window verdict
    cdef int lane = 0, left = (1 << LANES) - 1, status = OK
    if is_default(rule):
        left = loops.walk_tile(u, rows, walk, verdicts)
    while left >> lane:
        if left >> lane & 1:
            o = sorted_values(u + lane, LANES, <Py_ssize_t>verdicts.count[lane], tolerance)
            status |= judge_listed(rule, &o, &verdict)
            set_window(verdicts, lane, verdict)
        lane += 1
    return status


cdef double first_finite(const Slice* s) noexcept nogil:
    cdef double value
    cdef Py_ssize_t i
    for i in range(min(s.size, <Py_ssize_t>BLOCK)):
        value = block(s, i, 1, &value)[0]
        if isfinite(value):
            return value
    return 0


cdef int call_back(const Settings* rule, const Slice* s, Window* verdict, Py_ssize_t* count) noexcept with gil:
    cdef double[::1] view
    try:
        view = values = np.empty(s.size + 1)
        if s.x == NULL:
            read(s.source, s.index, 1, 0, s.size, &view[0], NULL, 1, 0)
        elif s.size:
            values[:s.size] = <double[:s.size]><double*>s.x
        values = values[:s.size]
        values = values[~np.isnan(values)]
        count[0] = len(values)
        verdict.lower, verdict.upper = (<object>rule.callback)(values) if count[0] else (NAN, NAN)
    except BaseException as error:
        (<Watch>s.crew.watch).error = error
        return RAISED
    return OK


cdef int find_tails(const Settings* rule, const Slice* s, Py_ssize_t lanes, Tails* tails) noexcept nogil:
    return sweep(s, lanes, depth, rule, tails)


cdef int judge(const Settings* rule, const Slice* s, Tails* tails, Window* verdict, Py_ssize_t* count) noexcept nogil:
    """Judge any slice, whose tails may be known. WINDOW does not look at the values, and so leaves the count alone."""
    cdef Middle middle
    cdef Ordered o
    cdef int status
    if rule.method == WINDOW or rule.method == CALLBACK:
        verdict[0] = Window(rule.limits[0], rule.limits[1], first_finite(s), 1)
        return OK if rule.method == WINDOW else call_back(rule, s, verdict, count)
    if needs_middle(rule):
        status = find_middle(s, rule.method != MEDIAN, &middle)
        count[0] = middle.count
        if status != OK or judge_middle(rule, &middle, s.source.tie, verdict):
            return status
    status = find_tails(rule, s, 1, tails) if tails.stage == FRESH else OK
    if status != OK:
        return status
    if tails.stage != MISSED and tails.order.commonest < 0 and rule.method in (IMPACT, MAD_REMOVAL):
        tails.stage = MISSED
    if tails.stage == MISSED:
        status = order_all(s, &o)
    else:
        o = tails.order
        o.origin, count[0] = s, o.count
    if tails.stage == UNSORTED:
        if is_default(rule) and o.listed >= WORTH_CLIMBING and unsorted_bounds(&o, &rule.impact, verdict):
            return OK
        status = sort_tails(s, tails)
    if status != OK:
        return status
    count[0] = o.count
    return judge_tails(rule, &o, verdict)
