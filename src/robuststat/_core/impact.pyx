"""Impact Clipping: winsorize both tails, then unclip them step by step while that does no harm."""

from libc.math cimport INFINITY, NAN, fabs, log, log1p, pow

from robuststat._core.order cimport at, finite_ends, from_bottom, from_top, hidden_distinct, tied
from robuststat._core.parallel cimport NO_MEMORY, OK

# A gap stops the walk only if j evenly spread values would leave one so wide less than once in
# SURPRISE times: (new range / old range) ** (j - 1) > SURPRISE.
cdef double SURPRISE = 1000
# At a cliff, leaving only CLIFF_KEEP of the clipped values clipped multiplies the reach by more
# than CLIFF_RATIO. A Cauchy tail gives 1.33.
cdef double CLIFF_KEEP = 0.75, CLIFF_RATIO = 3
# A result that meets a threshold exactly passes, whatever rounding the units bring.
cdef double LEEWAY = 1 + 1e-9

cdef enum:
    CLIFF_COUNT = 12  # fewest distinct values beyond a cliff
    TABULATED = 257

# With m values, a gap of at most harmless_gap[m] times the range is never surprising.
cdef double[TABULATED] harmless_gap
for size in range(3, TABULATED):
    harmless_gap[size] = pow(SURPRISE, 1.0 / (size - 2)) - 1


# A slice clipped to its entries s and e. Lengths are (a * shrink - b * shrink) * unit, which
# neither overflows nor depends on the units of the data, and are measured from a fixed origin.
cdef struct State:
    Py_ssize_t s, e
    double shrink, unit
    double low, high  # where the two bounds lie
    double mean, var


cdef inline double length(const State* state, double a, double b) noexcept nogil:
    return (b * state.shrink - a * state.shrink) * state.unit


cdef inline State clipped(const Ordered* o, Py_ssize_t s, Py_ssize_t e, double far) noexcept nogil:
    """The state at finite entries s and e, with the distance from entry s to `far` as the unit."""
    cdef State state
    cdef double z, stretch, origin = at(o, s), first = 0, second = 0, first_ = 0, second_ = 0
    cdef Py_ssize_t i = s + 1, hidden = o.count - o.listed, above = o.listed - e
    state.s, state.e, state.shrink, state.unit = s, e, 0.5 if fabs(origin) > 1e290 or fabs(far) > 1e290 else 1, 1
    state.unit = 1 / max(fabs(length(&state, origin, far)), 1e-300)
    state.low, state.high = 0, length(&state, origin, at(o, e))
    while i + 1 < e:  # two sums, as one would wait on its own additions
        z = length(&state, origin, at(o, i))
        first, second = first + z, second + z * z
        z = length(&state, origin, at(o, i + 1))
        first_, second_ = first_ + z, second_ + z * z
        i += 2
    z = length(&state, origin, at(o, i)) if i < e else 0
    first += first_ + z + above * state.high
    second += second_ + z * z + above * state.high * state.high
    if hidden:
        z = length(&state, origin, o.centre)
        first += hidden * z
        second += hidden * z * z
        if o.second > 0:
            stretch = state.shrink * state.unit / o.scale
            first += stretch * o.first
            second += stretch * (2 * z * o.first + stretch * o.second)
    state.mean = first / o.count
    state.var = max(second / o.count - state.mean * state.mean, 0)
    return state


cdef inline double rise(double gap, double share, double reach) noexcept nogil:
    """The gain in variance when `share` of the values move by `gap`, from `reach` off the mean."""
    return share * gap * (2 * reach + (1 - share) * gap)


cdef inline void widen(State* state, double left, double below, double right, double above) noexcept nogil:
    """Move the bounds outward, and with them the shares `below` and `above` of the values."""
    state.var += (
        rise(left, below, state.mean - state.low) + rise(right, above, state.high - state.mean)
        + 2 * below * left * above * right
    )
    state.mean += above * right - below * left
    state.low -= left
    state.high += right
    if state.var > 1e100:  # a tail that grows steadily can outrun any fixed unit
        state.unit, state.var = state.unit * 1e-50, state.var * 1e-100
        state.low, state.high, state.mean = state.low * 1e-50, state.high * 1e-50, state.mean * 1e-50


cdef inline Py_ssize_t last_tie(const Ordered* o, Py_ssize_t i, int way, Py_ssize_t end) noexcept nogil:
    """The furthest entry towards `end` that ties with entry i."""
    cdef double value = at(o, i)
    while i != end and tied(value, at(o, i + way), o.tie):
        i += way
    return i


cdef inline Py_ssize_t distinct(
    const Ordered* o, Py_ssize_t i, int way, Py_ssize_t end, Py_ssize_t enough
) noexcept nogil:
    """Count the distinct values from entry i to entry `end`, up to `enough`."""
    cdef Py_ssize_t found = 0
    while found < enough and (end - i) * way >= 0:
        i = last_tie(o, i, way, end) + way
        found += 1
    return found


cdef int surprising(const Ordered* o, const State* state, double gap) noexcept nogil:
    """Whether a gap is too wide for the number of distinct values inside it; -1 without memory."""
    cdef double growth = gap / (state.high - state.low)
    cdef Py_ssize_t more, found, needed = 3
    if not growth <= SURPRISE * LEEWAY - 1:
        return True
    if (1 + growth) * (1 + growth) <= SURPRISE * LEEWAY:
        needed = 2 + <Py_ssize_t>min(log(SURPRISE) * LEEWAY / log1p(growth), <double>o.count)
    if needed > o.count:
        return False
    found = distinct(o, state.s, 1, state.e, needed)
    more = hidden_distinct(o, needed - found)
    return -1 if more < 0 else found + more >= needed


cdef inline int walk(const Ordered* o, State* at_, Py_ssize_t first, Py_ssize_t last, double limit) noexcept nogil:
    """Step outward until neither side moves. Both are judged on the same state, so sign cannot matter."""
    cdef State state = at_[0], seen
    cdef double left, right, below, above, each = 1.0 / o.count
    cdef int stop_left, stop_right
    while True:
        below, above = state.s * each, (o.listed - 1 - state.e) * each
        left = right = 0
        stop_left, stop_right = state.s == first, state.e == last
        if not stop_left:
            left = length(&state, at(o, state.s - 1), at(o, state.s))
            if not rise(left, below, state.mean - state.low) <= limit * state.var:
                seen = state  # a copy, so that the state can stay in registers
                stop_left = surprising(o, &seen, left)
        if not stop_right:
            right = length(&state, at(o, state.e), at(o, state.e + 1))
            if not rise(right, above, state.high - state.mean) <= limit * state.var:
                seen = state
                stop_right = surprising(o, &seen, right)
        if stop_left < 0 or stop_right < 0:
            return NO_MEMORY
        if stop_left and stop_right:
            at_[0] = state
            return OK
        widen(&state, 0 if stop_left else left, below, 0 if stop_right else right, above)
        if not stop_left:
            state.s = last_tie(o, state.s - 1, -1, first)
        if not stop_right:
            state.e = last_tie(o, state.e + 1, 1, last)


cdef inline double beyond(const Ordered* o, int way, Py_ssize_t rank) noexcept nogil:
    """The value with `rank` others beyond it on one side: -1 is the lower, 1 the upper."""
    return at(o, from_top(o, rank) if way > 0 else from_bottom(o, rank))


cdef inline void unclip(const Ordered* o, State* state, int way, Py_ssize_t rank) noexcept nogil:
    """Move one bound out until at most `rank` values lie beyond it."""
    while way > 0 and o.listed - 1 - state.e > rank:
        widen(state, 0, 0, length(state, at(o, state.e), at(o, state.e + 1)), (o.listed - 1.0 - state.e) / o.count)
        state.e += 1
    while way < 0 and state.s > rank:
        widen(state, length(state, at(o, state.s - 1), at(o, state.s)), <double>state.s / o.count, 0, 0)
        state.s -= 1


cdef double cliff(
    const Ordered* o, int way, Py_ssize_t k, Py_ssize_t s, Py_ssize_t e, double bound, double limit
) noexcept nogil:
    """Pull one bound back to the first cliff, if the walk ran far past it.

    Dense scattered garbage leaves no gap, but makes the tail's reach leap. The reach is measured
    from the far edge of the core, entries s to e. Halves keep the differences finite.
    """
    cdef double base = 0.5 * at(o, s if way > 0 else e), ratio = CLIFF_RATIO * LEEWAY
    cdef double near = way * (0.5 * at(o, e if way > 0 else s) - base), here, there
    cdef double walked = way * (0.5 * bound - base)
    cdef Py_ssize_t rank, further, end = o.listed - 1 if way > 0 else 0, far = 0
    cdef State before = State(s, e, 1, 1, 0, 0, 0, 0), after = before
    cdef bint started = False
    if not walked > CLIFF_RATIO * near:
        return bound
    while far < k and way * (0.5 * beyond(o, way, far) - base) > ratio * near:
        far += 1
    for rank in range(min(k, <Py_ssize_t>(far / CLIFF_KEEP) + 1), CLIFF_COUNT - 1, -1):
        further = <Py_ssize_t>(CLIFF_KEEP * rank)
        here = way * (0.5 * beyond(o, way, rank) - base)
        there = way * (0.5 * beyond(o, way, further) - base)
        if not walked > CLIFF_RATIO * here:
            break
        if not there > ratio * here or here < 0 or tied(beyond(o, way, rank), 2 * base, o.tie):
            continue
        if distinct_beyond(o, way, rank) < CLIFF_COUNT:
            break
        if not started:
            before = clipped(o, s, e, at(o, s) + min(2 * here, 1e308) * (-1 if at(o, s) > 0 else 1))
            after, started = before, True
        unclip(o, &before, way, rank)
        unclip(o, &after, way, further)
        if not after.var * (before.unit / after.unit) ** 2 <= (1 + limit) * LEEWAY * before.var:
            return at(o, last_tie(o, from_top(o, rank) if way > 0 else from_bottom(o, rank), way, end))
    return bound


cdef inline Py_ssize_t distinct_beyond(const Ordered* o, int way, Py_ssize_t rank) noexcept nogil:
    """Count the distinct values among the `rank` outermost, up to CLIFF_COUNT."""
    cdef Py_ssize_t first, last, inner = from_top(o, rank - 1) if way > 0 else from_bottom(o, rank - 1)
    finite_ends(o, &first, &last)
    cdef Py_ssize_t end = last if way > 0 else first
    return distinct(o, inner, way, end, CLIFF_COUNT) + (end != (o.listed - 1 if way > 0 else 0))


cdef Py_ssize_t start_depth(const Impact* rule, Py_ssize_t count) noexcept nogil:
    """The most values that the default rule clips on a side."""
    cdef double exact = count * (1 - rule.core) / 2 * (1 - 1e-12)
    cdef Py_ssize_t k = <Py_ssize_t>exact
    return max(min(k + (k < exact) + (count >= 10 and exact > 0), (count - 1) // 2), 0)


cdef inline Py_ssize_t commonest(const Ordered* o, Py_ssize_t first, Py_ssize_t last, Py_ssize_t least) noexcept nogil:
    """How often the commonest finite value occurs, or `least` if that is more."""
    cdef Py_ssize_t i = first
    if o.commonest >= 0:
        return max(o.commonest, least)
    while i + least <= last:
        if tied(at(o, i), at(o, i + least), o.tie):
            least += 1
        else:
            i += 1
    return least


cdef inline bint plainly_clean(const Ordered* o, Py_ssize_t k) noexcept nogil:
    """A quick proof that a short slice has no surprising gap. Most have none."""
    cdef Py_ssize_t i, top = o.count - 1
    if k >= CLIFF_COUNT or not 3 <= o.count < TABULATED or o.listed < o.count:
        return False
    cdef double widest = 0
    for i in range(k):
        widest = max(widest, at(o, i + 1) - at(o, i), at(o, top - i) - at(o, top - i - 1))
    return (
        widest <= harmless_gap[o.count] * (at(o, top - k) - at(o, k)) and at(o, top) - at(o, 0) < INFINITY
    )


cdef int safeguarded_bounds(const Ordered* o, const Impact* rule, Window* bounds) noexcept nogil:
    """The default rule. A slice with hidden values must know its commonest value's count."""
    cdef Py_ssize_t first, last, k = start_depth(rule, o.count)
    if plainly_clean(o, k):
        bounds.lower, bounds.upper = at(o, 0), at(o, o.count - 1)
        return OK
    if not finite_ends(o, &first, &last):
        bounds.lower = bounds.upper = NAN
        return OK
    # Where most values are the same, the others are the data: clip no more than a fifth of them.
    k = min(k, (o.count - commonest(o, first, last, max(o.count - 5 * k + 4, 1)) + 4) // 5)
    cdef Py_ssize_t core_s = min(max(from_bottom(o, k), first), last)
    cdef Py_ssize_t core_e = max(min(from_top(o, k), last), first)
    cdef Py_ssize_t s = last_tie(o, core_s, -1, first), e = last_tie(o, core_e, 1, last)
    cdef double left, right, limit = (1 + rule.max_impact) ** 2 * LEEWAY - 1
    if tied(at(o, core_s), at(o, core_e), o.tie):  # no spread to judge by: admit the nearest other value
        left = 0.5 * at(o, s) - 0.5 * at(o, s - 1) if s > first else INFINITY
        right = 0.5 * at(o, e + 1) - 0.5 * at(o, e) if e < last else INFINITY
        if s > first and left <= right * LEEWAY:
            s = last_tie(o, s - 1, -1, first)
        if e < last and right <= left * LEEWAY:
            e = last_tie(o, e + 1, 1, last)
    cdef State state
    if s > first or e < last:
        state = clipped(o, s, e, at(o, e))
        if walk(o, &state, first, last, limit) != OK:
            return NO_MEMORY
        s, e = state.s, state.e
    bounds.lower, bounds.upper = at(o, s), at(o, e)
    if k >= CLIFF_COUNT:
        bounds.lower = cliff(o, -1, k, core_s, core_e, bounds.lower, limit)
        bounds.upper = cliff(o, 1, k, core_s, core_e, bounds.upper, limit)
    return OK


cdef Py_ssize_t printed_depth(const Impact* rule, Py_ssize_t count) noexcept nogil:
    """The values on each side of Algorithm 5's core."""
    cdef Py_ssize_t core = max(<Py_ssize_t>(count * rule.core), 2)
    return max((count - core + 1) // 2, 0)


cdef void printed_bounds(const Ordered* o, const Impact* rule, Window* bounds) noexcept nogil:
    """Algorithm 5: try the value nearest the first mean; a side stops at its first refusal."""
    cdef Py_ssize_t first, last, k = printed_depth(rule, o.count)
    if not finite_ends(o, &first, &last):
        bounds.lower = bounds.upper = NAN
        return
    cdef Py_ssize_t s = min(max(from_bottom(o, k), first), last), e = max(min(from_top(o, k), last), first)
    bounds.lower, bounds.upper = at(o, s), at(o, e)
    if bounds.lower == bounds.upper:  # any step would be an infinite rise
        return
    cdef State state = clipped(o, s, e, at(o, e))
    cdef double left, right, below, above, limit = (1 + rule.max_impact) ** 2 - 1
    cdef double mean = state.mean, unit = state.unit
    while state.s > first or state.e < last:
        left = length(&state, at(o, state.s - 1), at(o, state.s)) if state.s > first else INFINITY
        right = length(&state, at(o, state.e), at(o, state.e + 1)) if state.e < last else INFINITY
        below, above = <double>state.s / o.count, (o.listed - 1.0 - state.e) / o.count
        mean, unit = mean * (state.unit / unit), state.unit
        if state.s > first and (mean - state.low + left <= (state.high + right - mean) * (1 + 1e-12)):
            if rise(left, below, state.mean - state.low) <= limit * state.var:
                widen(&state, left, below, 0, 0)
                state.s -= 1
            else:
                first = state.s
        elif rise(right, above, state.high - state.mean) <= limit * state.var:
            widen(&state, 0, 0, right, above)
            state.e += 1
        else:
            last = state.e
    bounds.lower, bounds.upper = at(o, state.s), at(o, state.e)
