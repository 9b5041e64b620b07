"""Impact Clipping: winsorize both tails, then unclip them step by step while that does no harm."""

from libc.math cimport INFINITY, NAN, fabs, log, log1p, pow, sqrt

from robuststat._core.order cimport at, finite_ends, from_bottom, from_top, hidden_distinct, run_end, tied
from robuststat._core.parallel cimport NO_MEMORY, OK
from robuststat._core.vector cimport TILE_ROWS, WIDEST, loops

# A gap stops the walk only if j evenly spread values would leave one so wide less than once in
# SURPRISE times: (new range / old range) ** (j - 1) > SURPRISE.
cdef double SURPRISE = 1000
# At a cliff, leaving only CLIFF_KEEP of the clipped values clipped multiplies the reach by more
# than CLIFF_RATIO. A Cauchy tail gives 1.33.
cdef double CLIFF_KEEP = 0.75, CLIFF_RATIO = 3
# A result that meets a threshold exactly passes, whatever rounding the units bring.
cdef double LEEWAY = 1 + 1e-9
# A short cut stays this far from a threshold, as its places are rounded to those of the data.
cdef double MARGIN = 0.99

cdef enum:
    CLIFF_COUNT = 12  # fewest distinct values beyond a cliff
    TABULATED = TILE_ROWS + 1
    RUNGS = 10  # passes over an unsorted tail, before sorting it is quicker
    FEW = 12  # counts for which reading the table beats taking a logarithm

# After j distinct values, a gap of up to usual_gap[j] times their range is no surprise.
cdef double[TABULATED] usual_gap
usual_gap[0] = usual_gap[1] = INFINITY
for j in range(2, TABULATED):
    usual_gap[j] = pow(SURPRISE, LEEWAY / (j - 1)) - 1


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
    while i < e and o.ends != NULL:
        z, stretch = length(&state, origin, at(o, i)), min(run_end(o, i, 1) + 1, e) - i
        first, second, i = first + stretch * z, second + stretch * z * z, run_end(o, i, 1) + 1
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
    while (end - i) * way > 0 and tied(value, at(o, i + way), o.tie):
        i = run_end(o, i + way, way)
    return i if (end - i) * way >= 0 else end


cdef inline Py_ssize_t distinct(
    const Ordered* o, Py_ssize_t i, int way, Py_ssize_t end, Py_ssize_t enough
) noexcept nogil:
    """Count the distinct values from entry i to entry `end`, up to `enough`."""
    cdef Py_ssize_t found = 0
    while found < enough and (end - i) * way >= 0:
        i = last_tie(o, i, way, end) + way
        found += 1
    return found


# What is known of the distinct values between the bounds: that there are `least`, and how many are hidden, or -1.
cdef struct Variety:
    Py_ssize_t least, hidden


cdef inline int surprising(const Ordered* o, Py_ssize_t s, Py_ssize_t e, double growth, Variety* known) noexcept nogil:
    """Whether a gap of `growth` times their range is too wide for entries s to e; -1 without memory."""
    cdef Py_ssize_t more, found, needed = 2
    if not growth <= usual_gap[min(known.least, <Py_ssize_t>TABULATED - 1)]:
        return True
    if growth > usual_gap[<int>FEW]:
        while growth <= usual_gap[needed]:
            needed += 1
    elif o.count < TABULATED and growth <= usual_gap[o.count - 1]:
        return False
    else:
        needed = 2 + <Py_ssize_t>min(log(SURPRISE) * LEEWAY / log1p(growth), <double>o.count)
    if needed <= known.least or needed > o.count:
        return needed <= known.least
    found = distinct(o, s, 1, e, needed)
    more = known.hidden if known.hidden >= 0 else hidden_distinct(o, needed - found)
    known.least, known.hidden = found + more, more if found + more < needed else known.hidden
    return -1 if more < 0 else known.least >= needed


cdef inline void hurry(const Ordered* o, State* state, Py_ssize_t first, Py_ssize_t last, double limit) noexcept nogil:
    """Take the walk's steps while both sides move and neither does harm, on values that lie side by side."""
    cdef State now = state[0]
    cdef const double* u = o.u
    cdef double left, right, below, above, low, high, tie = o.tie, each = 1.0 / o.count
    cdef Py_ssize_t top = o.listed - 1
    while now.s > first and now.e < last:
        low, high, below, above = u[now.s - 1], u[now.e + 1], now.s * each, (top - now.e) * each
        left, right = length(&now, low, u[now.s]), length(&now, u[now.e], high)
        if not rise(left, below, now.mean - now.low) + rise(right, above, now.high - now.mean) <= limit * now.var:
            break
        widen(&now, left, below, right, above)
        now.s, now.e = now.s - 1, now.e + 1
        while now.s > first and tied(low, u[now.s - 1], tie):
            now.s -= 1
        while now.e < last and tied(high, u[now.e + 1], tie):
            now.e += 1
    state[0] = now


cdef inline int walk(const Ordered* o, State* state, Py_ssize_t first, Py_ssize_t last, double limit) noexcept nogil:
    """Step outward until neither side moves. Both are judged on the same state, so sign cannot matter."""
    cdef double left, right, below, above, each = 1.0 / o.count
    cdef Variety known = Variety(o.variety, -1)
    cdef int stop_left, stop_right
    while True:
        if o.step == 1:
            hurry(o, state, first, last, limit)
        below, above = state.s * each, (o.listed - 1 - state.e) * each
        left = right = 0
        stop_left, stop_right = state.s == first, state.e == last
        if not stop_left:
            left = length(state, at(o, state.s - 1), at(o, state.s))
            if not rise(left, below, state.mean - state.low) <= limit * state.var:
                stop_left = surprising(o, state.s, state.e, left / (state.high - state.low), &known)
        if not stop_right:
            right = length(state, at(o, state.e), at(o, state.e + 1))
            if not rise(right, above, state.high - state.mean) <= limit * state.var:
                stop_right = surprising(o, state.s, state.e, right / (state.high - state.low), &known)
        if stop_left < 0 or stop_right < 0:
            return NO_MEMORY
        if stop_left and stop_right:
            return OK
        widen(state, 0 if stop_left else left, below, 0 if stop_right else right, above)
        if not stop_left:
            state.s = last_tie(o, state.s - 1, -1, first)
        if not stop_right:
            state.e = last_tie(o, state.e + 1, 1, last)


cdef inline Py_ssize_t sure_steps(
    const Ordered* o, Py_ssize_t i, int way, Py_ssize_t end, double base, double middle, double sd, double limit
) noexcept nogil:
    """How far from entry i towards `end` every step passes, in any state that the walk can be in.

    There the standard deviation is at least `sd`, and the mean is within one standard deviation
    of the median, which is no further off than `middle`. The range reaches back to `base` at least.
    A leap that would pass as one step passes in parts too.
    """
    cdef double gap, usual = usual_gap[o.count - 1] if o.count <= TABULATED else 0
    cdef double allowed = limit * sd * sd * o.count
    cdef Py_ssize_t outside, leap = (end - i) * way
    while i != end:
        outside = o.listed - 1 - i if way > 0 else i
        gap = way * (at(o, i + way * leap) - at(o, i))
        if (
            gap <= usual * way * (at(o, i) - base)
            or outside * gap * (2 * (way * (at(o, i) - middle) + sd) + gap) <= allowed
        ):
            i += way * leap
            leap = min(2 * leap, (end - i) * way)
        elif leap == 1:
            break
        else:
            leap = leap // 4 + 1 if leap > 8 else 1
    return i


cdef inline bint sure_stop(
    const Ordered* o, Py_ssize_t s, Py_ssize_t e, double growth, Py_ssize_t outside, double limit
) noexcept nogil:
    """Whether a gap is refused in any state. The variance is at most a quarter of the range squared."""
    cdef Variety known = Variety(o.variety, -1)
    return (
        4.0 * outside * (o.count - outside) * growth * growth > limit * o.count * o.count
        and surprising(o, s, e, growth, &known) > 0
    )


cdef inline bint foresee(
    const Ordered* o, Py_ssize_t k, Py_ssize_t* start, Py_ssize_t* end, Py_ssize_t first, Py_ssize_t last,
    double limit,
) noexcept nogil:
    """Find where the walk must end without walking, as one can for clean data and gross outliers."""
    cdef double low = at(o, start[0]), high = at(o, end[0]), width = high - low
    if not (1 / WIDEST < width < WIDEST and width > o.tie * fabs(low)):
        return False
    cdef double sd = width * sqrt((k + 1.0) / (2 * o.count))  # k + 1 values or more lie on or beyond each edge
    cdef bint whole = o.listed == o.count
    cdef double middle = min(max(o.centre, low), high)
    cdef Py_ssize_t s = sure_steps(o, start[0], -1, first, high, middle if whole else high, sd, limit)
    cdef Py_ssize_t e = sure_steps(o, end[0], 1, last, low, middle if whole else low, sd, limit)
    width = at(o, e) - at(o, s)
    if s > first and not sure_stop(o, start[0], end[0], (at(o, s) - at(o, s - 1)) / width, s, limit):
        return False
    if e < last and not sure_stop(o, start[0], end[0], (at(o, e + 1) - at(o, e)) / width, o.listed - 1 - e, limit):
        return False
    start[0], end[0] = s, e
    return True


cdef inline Py_ssize_t entry(const Ordered* o, int way, Py_ssize_t rank) noexcept nogil:
    """The entry with `rank` values beyond it on one side: -1 is the lower, 1 the upper."""
    return from_top(o, rank) if way > 0 else from_bottom(o, rank)


cdef inline double beyond(const Ordered* o, int way, Py_ssize_t rank) noexcept nogil:
    return at(o, entry(o, way, rank))


cdef inline Py_ssize_t run_rank(const Ordered* o, int way, Py_ssize_t rank, int towards) noexcept nogil:
    """The rank on one side at which this rank's run of equal values ends."""
    if o.ends == NULL:
        return rank
    cdef Py_ssize_t i = run_end(o, entry(o, way, rank), towards)
    return o.listed - 1 - i if way > 0 else i


cdef inline void unclip(const Ordered* o, State* state, int way, Py_ssize_t rank) noexcept nogil:
    """Move one bound out until at most `rank` values lie beyond it."""
    while way > 0 and o.listed - 1 - state.e > rank:
        widen(state, 0, 0, length(state, at(o, state.e), at(o, state.e + 1)), (o.listed - 1.0 - state.e) / o.count)
        state.e = run_end(o, state.e + 1, 1)
    while way < 0 and state.s > rank:
        widen(state, length(state, at(o, state.s - 1), at(o, state.s)), <double>state.s / o.count, 0, 0)
        state.s = run_end(o, state.s - 1, -1)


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
    cdef Py_ssize_t rank, further, following, end = o.listed - 1 if way > 0 else 0, far = 0, apart = 0
    cdef State before = State(s, e, 1, 1, 0, 0, 0, 0), after = before
    cdef bint started = False
    if not walked > CLIFF_RATIO * near:
        return bound
    while far < k and way * (0.5 * beyond(o, way, far) - base) > ratio * near:
        far = run_rank(o, way, far, -way) + 1
    # Values refused past a gap that is itself a leap, such as a sentinel, say nothing about the tail before it.
    while apart < k and way * beyond(o, way, apart) > way * bound:
        apart = run_rank(o, way, apart, -way) + 1
    while apart and not (
        way * (0.5 * beyond(o, way, apart - 1) - base) > ratio * way * (0.5 * beyond(o, way, apart) - base)
    ):
        apart = run_rank(o, way, apart - 1, way)
    following = min(k, <Py_ssize_t>(far / CLIFF_KEEP) + 1)
    while following >= apart + CLIFF_COUNT:
        rank = following
        further = apart + <Py_ssize_t>(CLIFF_KEEP * (rank - apart))
        following = rank - 1
        if o.ends != NULL:  # skip to where one of the two values changes
            following = min(following, max(
                run_rank(o, way, rank, way) - 1,
                apart + <Py_ssize_t>((run_rank(o, way, further, way) - apart) / CLIFF_KEEP),
            ))
        here = way * (0.5 * beyond(o, way, rank) - base)
        there = way * (0.5 * beyond(o, way, further) - base)
        if not walked > CLIFF_RATIO * here:
            break
        if not there > ratio * here or here < 0 or tied(beyond(o, way, rank), 2 * base, o.tie):
            continue
        if distinct(o, entry(o, way, rank - 1), way, entry(o, way, apart), CLIFF_COUNT) < CLIFF_COUNT:
            break
        if not started:
            before = clipped(o, s, e, at(o, s) + min(2 * here, 1e308) * (-1 if at(o, s) > 0 else 1))
            after, started = before, True
        unclip(o, &before, way, rank)
        unclip(o, &after, way, further)
        if not after.var * (before.unit / after.unit) ** 2 <= (1 + limit) * LEEWAY * before.var:
            return at(o, last_tie(o, entry(o, way, rank), way, end))
    return bound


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
    if last - least < first + least and last - least >= first:  # every longer run would hold both of these
        if not tied(at(o, last - least), at(o, first + least), o.tie):
            return least
    while i + least <= last:
        if tied(at(o, i), at(o, i + least), o.tie):
            least += 1
        else:
            i += 1
    return least


cdef Py_ssize_t core_depth(const Ordered* o, const Impact* rule, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """Where most values are the same, the others are the data: clip at most a fifth of them."""
    cdef Py_ssize_t k = start_depth(rule, o.count)
    return min(k, (o.count - commonest(o, first, last, max(o.count - 5 * k + 4, 1)) + 4) // 5) if k > 1 else k


cdef int widest_bounds(
    const Ordered* o, Py_ssize_t* start, Py_ssize_t* end, Py_ssize_t first, Py_ssize_t last, double limit
) noexcept nogil:
    """Walk from the core, given by its first and last entries, to the bounds."""
    cdef Py_ssize_t s = last_tie(o, start[0], -1, first), e = last_tie(o, end[0], 1, last)
    cdef double left, right
    cdef State state
    if tied(at(o, start[0]), at(o, end[0]), o.tie):  # no spread to judge by: admit the nearest other value
        left = 0.5 * at(o, s) - 0.5 * at(o, s - 1) if s > first else INFINITY
        right = 0.5 * at(o, e + 1) - 0.5 * at(o, e) if e < last else INFINITY
        if s > first and left <= right * LEEWAY:
            s = last_tie(o, s - 1, -1, first)
        if e < last and right <= left * LEEWAY:
            e = last_tie(o, e + 1, 1, last)
    if s > first or e < last:
        state = clipped(o, s, e, at(o, e))
        if walk(o, &state, first, last, limit) != OK:
            return NO_MEMORY
        s, e = state.s, state.e
    start[0], end[0] = s, e
    return OK


cdef inline double variance_limit(const Impact* rule) noexcept nogil:
    return (1 + rule.max_impact) ** 2 * LEEWAY - 1


cdef void plan_walk(const Impact* rule, Py_ssize_t rows, double tie, Walk* plan) noexcept nogil:
    """Spell out the default rule for the vector loops, and slices of up to `rows` values."""
    cdef Py_ssize_t count
    plan.limit, plan.tie, plan.leeway, plan.usual_gap = variance_limit(rule), tie, LEEWAY, usual_gap
    plan.cliff_ratio, plan.cliff_depth = CLIFF_RATIO, CLIFF_COUNT
    plan.cliff_values = <int>(CLIFF_KEEP * (CLIFF_COUNT - 1)) + 1
    for count in range(rows + 1):
        plan.depth[count] = start_depth(rule, count)


# Places at which one side of the walk surely arrives, times the side's sign, and the values beyond each.
cdef struct Ladder:
    int top
    double[<int>RUNGS] place
    Py_ssize_t[<int>RUNGS] outside
    double following  # the first value beyond the top
    double gain  # no less than the climb adds to the variance


cdef bint climb(
    const Ordered* o, int way, Py_ssize_t k, double mean, double var, double limit, Ladder* ladder
) noexcept nogil:
    """sure_steps for an unsorted tail, given the mean and variance within the window. False if it takes too long.

    The walk's variance is at least that, and its mean is within one standard deviation of that.
    """
    cdef const double* tail = o.u + o.split + 1 if way > 0 else o.u
    cdef Py_ssize_t size = o.listed - o.split - 1 if way > 0 else o.split - 1, outside = size
    cdef double reach, leap, sd = sqrt(var), place = way * at(o, o.split if way > 0 else o.split - 1)
    cdef double[2] nearest
    cdef int rung
    ladder.following, ladder.gain, mean = place, 0, way * mean
    for rung in range(RUNGS):
        ladder.top, ladder.place[rung], ladder.outside[rung] = rung, place, outside
        if outside == 0:
            return True
        reach = place - mean + sd
        leap = sqrt(reach * reach + limit * var * o.count / min(outside, k)) - reach  # the core is not walked
        if ladder.following > place + leap:
            return True
        nearest[0], nearest[1] = place, INFINITY
        outside = loops.straddle(tail, size, way, place + leap, nearest)
        ladder.gain += ladder.outside[rung] * (nearest[0] - place) * (nearest[0] + place - 2 * mean) / o.count
        place, ladder.following = nearest[0], nearest[1]
    return False


cdef bint ends_there(const Ordered* o, const Ladder* ladder, double width, double var, double limit) noexcept nogil:
    """Whether the step after the top is refused in any state, given the most that range and variance can be."""
    cdef double bound = ladder.place[ladder.top], gap = ladder.following - bound
    cdef double share = <double>ladder.outside[ladder.top] / o.count
    cdef Variety known = Variety(o.variety, -1)
    return share == 0 or (
        share * (1 - share) * gap * gap > limit * var and not tied(bound, ladder.following, o.tie)
        and surprising(o, o.split - 1, o.split, gap / width, &known) > 0
    )


cdef bint lacks_cliff(const Ladder* ladder, const Ladder* other) noexcept nogil:
    """Whether the tail thins too quickly for a cliff, wherever on the other ladder the core's far edge lies."""
    cdef double leap, bound = ladder.place[ladder.top], furthest = other.place[other.top]
    cdef Py_ssize_t apart = 0
    cdef int rung, beyond = 0
    if ladder.following + furthest > CLIFF_RATIO * LEEWAY * LEEWAY * (bound + furthest):
        apart = ladder.outside[ladder.top]
    for rung in range(ladder.top):
        leap = CLIFF_RATIO * (ladder.place[rung] + other.place[0]) - other.place[0]
        if leap >= bound:
            break
        while ladder.place[beyond + 1] <= leap:
            beyond += 1
        if ladder.outside[beyond] - apart > CLIFF_KEEP * max(ladder.outside[rung + 1] - apart, <Py_ssize_t>CLIFF_COUNT):
            return False
    return True


cdef bint unsorted_bounds(const Ordered* o, const Impact* rule, Window* bounds) noexcept nogil:
    """The default rule on tails that are not yet sorted. False if it cannot be sure, as with heavy tails."""
    cdef Py_ssize_t below = o.split - 1, above = o.listed - o.split - 1, k = core_depth(o, rule, 0, 0)
    cdef double low = at(o, o.split - 1), high = at(o, o.split), a = low - o.centre, b = high - o.centre
    cdef double shift = (o.first + (below + 1) * a + (above + 1) * b) / o.count, limit = variance_limit(rule)
    cdef double var = (o.second + (below + 1) * a * a + (above + 1) * b * b) / o.count - shift * shift
    cdef Ladder down, up
    if o.scale != 1 or not (var > shift * shift / 1e4 and high - low > max(2 * o.tie, 1e-11) * fabs(low)):
        return False
    if k == 0 or 2 * max(below, above) > o.count or not (
        climb(o, -1, k, o.centre + shift, var, MARGIN * limit, &down)
        and climb(o, 1, k, o.centre + shift, var, MARGIN * limit, &up)
    ):
        return False
    bounds[0] = Window(-down.place[down.top], up.place[up.top], o.centre, 1)
    var = (var + down.gain + up.gain) / MARGIN
    return (
        max(down.outside[down.top], up.outside[up.top]) <= k
        and ends_there(o, &down, bounds.upper - bounds.lower, var, limit)
        and ends_there(o, &up, bounds.upper - bounds.lower, var, limit)
        and (k < CLIFF_COUNT or (lacks_cliff(&down, &up) and lacks_cliff(&up, &down)))
    )


cdef int safeguarded_bounds(const Ordered* o, const Impact* rule, Window* bounds) noexcept nogil:
    """The default rule. A slice with hidden values must know its commonest value's count."""
    cdef Py_ssize_t first, last, k
    cdef double limit = variance_limit(rule)
    if not finite_ends(o, &first, &last):
        bounds.lower = bounds.upper = NAN
        return OK
    k = core_depth(o, rule, first, last)
    cdef Py_ssize_t core_s = min(max(from_bottom(o, k), first), last), s = core_s
    cdef Py_ssize_t core_e = max(min(from_top(o, k), last), first), e = core_e
    if not foresee(o, k, &s, &e, first, last, limit) and widest_bounds(o, &s, &e, first, last, limit) != OK:
        return NO_MEMORY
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
                state.s = run_end(o, state.s - 1, -1)
            else:
                first = state.s
        elif rise(right, above, state.high - state.mean) <= limit * state.var:
            widen(&state, 0, 0, right, above)
            state.e = run_end(o, state.e + 1, 1)
        else:
            last = state.e
    bounds.lower, bounds.upper = at(o, state.s), at(o, state.e)
