/* The vector loops that work on LANES slices at once, one in each lane. */

#define ALL_LANES ((1 << WIDTH) - 1)
#define EACH_LANE for (int lane = 0; lane < LANES; lane += WIDTH)
#define GET(field) v_load(t->field + lane)
#define SET(field, value) v_store(t->field + lane, value)

#define NETWORK(name) NAME(name##_doubles)
#define ITEM double
#define T V
#define t_(operation) v_##operation
#include "network.h"

#ifdef F
#define NETWORK(name) NAME(name##_singles)
#define ITEM float
#define T F
#define t_(operation) f_##operation
#include "network.h"
#endif

static void NAME(sort_tile)(const double *x, ptrdiff_t rows, float *singles, double *sorted, Lanes *t) {
    ptrdiff_t blocks = (rows + SORT_ROWS - 1) / SORT_ROWS;
    V last = v_set(INFINITY);
#ifndef F
    singles = NULL;
#endif
    for (int lane = 0; lane < LANES; lane += 2 * WIDTH) {
        C count[2] = {c_zero(), c_zero()};
        for (ptrdiff_t i = lane; i < blocks * SORT_ROWS * LANES; i += LANES) {
            V v[2] = {last, last};
            for (int k = 0; k < 2 && i < rows * LANES; k++) {
                v[k] = v_load(x + i + k * WIDTH);
                count[k] = c_add(count[k], v_le(v[k], last));
                v[k] = v_min(v[k], last);
            }
#ifdef F
            if (singles) f_store(singles + i, f_narrow(v[0], v[1]));
#endif
            if (!singles) v_store(sorted + i, v[0]), v_store(sorted + i + WIDTH, v[1]);
        }
        SET(count, c_as_v(count[0])), SET(count + WIDTH, c_as_v(count[1]));
    }
    if (!singles) EACH_LANE NAME(sort_doubles)(sorted + lane, blocks);
#ifdef F
    for (int lane = 0; singles && lane < LANES; lane += 2 * WIDTH) NAME(sort_singles)(singles + lane, blocks);
    for (ptrdiff_t i = 0; singles && i < rows * LANES; i += WIDTH) v_store(sorted + i, v_load_single(singles + i));
#endif
}

/* Impact Clipping's state: see impact.pyx. The mean is kept as its distance from each bound. */
typedef struct {
    V count, each, depth, low, high, core_low, core_high, to_low, to_high, var, distinct;
    ptrdiff_t bottom, top; /* the values beyond the bounds lie in rows [0, bottom) and [top, rows) */
    int blurred, doubt; /* lanes whose core has values that differ only by rounding; lanes given up */
} NAME(Walker);

/* The value of each lane in its own row. */
ALWAYS_INLINE V NAME(in_rows)(const double *u, V row) {
    static const double lanes[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return v_lookup(u, v_add(v_mul(v_max(row, v_set(0.0)), v_set(LANES)), v_load(lanes)));
}

/* np.floor(a / b), for whole numbers with a >= b / 2 - 0.5 */
ALWAYS_INLINE V NAME(quotient)(V a, double b) {
    return v_sub(v_add(v_mul(v_sub(a, v_set(b / 2 - 0.5)), v_set(1 / b)), v_set(WHOLE)), v_set(WHOLE));
}

/* The gap beside a value that might be only rounding, or too small to square. */
ALWAYS_INLINE V NAME(blur)(const Walk *rule, V v) {
    return v_add(v_mul(v_abs(v), v_set(1.001 * rule->tie)), v_set(1 / WIDEST));
}

/* Clips to the core, between w->low and w->high. */
ALWAYS_INLINE void NAME(start_walk)(const double *u, ptrdiff_t rows, const Walk *rule, V middle, NAME(Walker) *w) {
    V low = w->low, high = w->high, zero = v_set(0.0), first = zero, second = zero, last = v_sub(low, middle);
    V blur = NAME(blur)(rule, v_max(v_abs(low), v_abs(high))), each = w->each = v_div(v_set(1.0), w->count);
    C unequal = c_zero(), apart = unequal;
    for (ptrdiff_t i = 0; i < rows; i++) {
        V d = v_sub(v_min(v_max(v_load(u + i * LANES), low), high), middle);
        unequal = c_add(unequal, v_lt(last, d));
        apart = c_add(apart, v_lt(blur, v_sub(d, last)));
        first = v_add(first, d);
        second = v_fma(d, d, second);
        last = d;
    }
    V absent = v_mul(v_sub(v_set((double)rows), w->count), last); /* these were clipped to high */
    first = v_mul(v_sub(first, absent), each);
    w->var = v_sub(v_mul(v_sub(second, v_mul(absent, last)), each), v_mul(first, first));
    w->to_low = v_add(v_sub(middle, low), first);
    w->to_high = v_sub(last, first);
    w->distinct = v_add(c_as_v(apart), v_set(1.0));
    w->blurred = v_bits(v_lt(c_as_v(apart), c_as_v(unequal)));
    w->doubt |= w->blurred & v_bits(v_le(w->distinct, v_set(1.0)));
    w->core_low = low, w->core_high = high;
}

/* Lessens the depth to a fifth of the values that differ from the commonest. Returns the lanes changed. */
ALWAYS_INLINE int NAME(allow_for_ties)(const double *u, ptrdiff_t rows, const Walk *rule, NAME(Walker) *w) {
    V zero = v_set(0.0), one = v_set(1.0), last = v_load(u), run = zero, longest = zero;
    C blurred = c_zero();
    for (ptrdiff_t i = 1; i < rows; i++) {
        V v = v_load(u + i * LANES), gap = v_sub(v, last);
        run = v_keep(v_le(gap, zero), v_add(run, one));
        longest = v_max(longest, run);
        blurred = c_add(blurred, v_both(v_lt(zero, gap), v_lt(gap, NAME(blur)(rule, v))));
        last = v;
    }
    V others = v_sub(v_sub(w->count, one), longest), depth = NAME(quotient)(v_add(others, v_set(4.0)), 5);
    /* Blurred values could lengthen the longest run, or join others into one. */
    V joined = v_mul(v_add(c_as_v(blurred), one), v_add(longest, one));
    M unsure = v_lt(v_add(v_sub(w->count, joined), v_set(4.0)), v_mul(v_set(5.0), w->depth));
    int changed = v_bits(v_lt(depth, w->depth));
    w->doubt |= v_bits(v_both(unsure, v_lt(zero, c_as_v(blurred))));
    w->depth = v_min(w->depth, depth);
    return changed;
}

ALWAYS_INLINE V NAME(rise)(V gap, V share, V reach) {
    V shift = v_mul(share, gap);
    return v_mul(shift, v_add(v_add(reach, reach), v_sub(gap, shift)));
}

/* Moves the bounds out by `left` and `right`, and with them the shares `below` and `above` of the values. */
ALWAYS_INLINE void NAME(move)(NAME(Walker) *w, V left, V below, V right, V above, V rises) {
    V down = v_mul(below, left), up = v_mul(above, right), shift = v_sub(up, down), both = v_mul(down, up);
    w->var = v_add(w->var, v_add(rises, v_add(both, both)));
    w->to_low = v_add(w->to_low, v_add(left, shift));
    w->to_high = v_add(w->to_high, v_sub(right, shift));
}

/* Takes the first steps a row at a time, while every lane is full and meets neither ties nor harm.
 * Returns the rows left on each side. */
ALWAYS_INLINE ptrdiff_t NAME(hurry)(const double *u, ptrdiff_t rows, ptrdiff_t depth, const Walk *rule,
                                    NAME(Walker) *walker) {
    NAME(Walker) w = *walker;
    for (; depth > 1; depth--) {
        V lower = v_load(u + (depth - 1) * LANES), upper = v_load(u + (rows - depth) * LANES);
        V left = v_sub(w.low, lower), right = v_sub(upper, w.high), share = v_mul(v_set((double)depth), w.each);
        V rises = v_add(NAME(rise)(left, share, w.to_low), NAME(rise)(right, share, w.to_high));
        M apart = v_both(v_lt(NAME(blur)(rule, w.low), left), v_lt(NAME(blur)(rule, w.high), right));
        if (v_bits(v_both(apart, v_le(rises, v_mul(v_set(rule->limit), w.var)))) != ALL_LANES) break;
        NAME(move)(&w, left, share, right, share, rises);
        w.low = lower, w.high = upper, w.distinct = v_add(w.distinct, v_set(2.0));
    }
    *walker = w;
    return depth;
}

ALWAYS_INLINE V NAME(usual_gap)(const Walk *rule, ptrdiff_t rows, V distinct) {
    if (rows > 12) return v_lookup(rule->usual_gap, distinct);
    V usual = v_set(rule->usual_gap[1]);
    for (ptrdiff_t j = 2; j < rows; j++) usual = v_choose(v_le(v_set((double)j), distinct), v_set(rule->usual_gap[j]), usual);
    return usual;
}

/* Judges the next step on both sides. Returns the lanes that may take another. */
ALWAYS_INLINE int NAME(step)(const double *u, ptrdiff_t rows, const Walk *rule, NAME(Walker) *w) {
    V zero = v_set(0.0), one = v_set(1.0), lower = v_set(-INFINITY), upper = v_set(INFINITY), usual = upper;
    C under = c_zero(), over = under;
    for (ptrdiff_t i = 0; i < w->bottom; i++) {
        M beyond = v_lt(v_load(u + i * LANES), w->low);
        lower = v_choose(beyond, v_load(u + i * LANES), lower);
        under = c_add(under, beyond);
    }
    for (ptrdiff_t i = rows - 1; i >= w->top; i--) {
        M beyond = v_lt(w->high, v_load(u + i * LANES));
        upper = v_choose(beyond, v_load(u + i * LANES), upper);
        over = c_add(over, beyond);
    }
    V n_below = c_as_v(under), n_above = v_sub(c_as_v(over), v_sub(v_set((double)rows), w->count));
    V below = v_mul(n_below, w->each), above = v_mul(n_above, w->each);
    V left = v_sub(w->low, lower), right = v_sub(upper, w->high); /* infinite at the end, and never taken */
    V rise_left = NAME(rise)(left, below, w->to_low), rise_right = NAME(rise)(right, above, w->to_high);
    V allowed = v_mul(v_set(rule->limit), w->var);
    M go_left = v_le(rise_left, allowed), go_right = v_le(rise_right, allowed);
    w->doubt |= v_bits(v_either(v_le(left, NAME(blur)(rule, w->low)), v_le(right, NAME(blur)(rule, w->high))));
    int harmful_left = v_bits(v_lt(zero, n_below)) & ~v_bits(go_left);
    int harmful_right = v_bits(v_lt(zero, n_above)) & ~v_bits(go_right);
    if (rows < 60 || (harmful_left | harmful_right)) { /* in so few rows, the branch could not be predicted */
        V range = v_sub(w->high, w->low), nearest = v_min(v_mul(v_min(left, right), v_set(rule->leeway)), v_set(DBL_MAX));
        usual = NAME(usual_gap)(rule, rows, w->distinct);
        V room = v_choose(v_lt(zero, range), v_mul(usual, range), nearest);
        go_left = v_either(go_left, v_le(left, room));
        go_right = v_either(go_right, v_le(right, room));
        w->doubt |= w->blurred & ((harmful_left & v_bits(go_left)) | (harmful_right & v_bits(go_right)));
    }
    V steps = v_add(v_keep(go_left, one), v_keep(go_right, one));
    NAME(move)(w, v_keep(go_left, left), below, v_keep(go_right, right), above,
               v_add(v_keep(go_left, rise_left), v_keep(go_right, rise_right)));
    w->low = v_choose(go_left, lower, w->low);
    w->high = v_choose(go_right, upper, w->high);
    w->distinct = v_min(v_add(w->distinct, steps), v_set((double)rows));
    /* One side's move only adds to the other's rise. So a gross outlier need not be judged again. */
    M stays = v_both(v_lt(v_mul(v_set(rule->limit), w->var), v_choose(go_left, rise_right, rise_left)),
                     v_lt(v_mul(usual, v_sub(w->high, w->low)), v_choose(go_left, right, left)));
    V open = v_choose(v_both(stays, v_eq(steps, one)), v_choose(go_left, n_below, n_above), v_add(n_below, n_above));
    return v_bits(v_both(v_lt(zero, steps), v_lt(steps, open))) & ~w->doubt;
}

/* The lanes in which a bound, and enough values for a cliff, lie far beyond the core. */
ALWAYS_INLINE int NAME(near_cliff)(const double *u, const Walk *rule, const NAME(Walker) *w) {
    V far = v_mul(v_set(rule->cliff_ratio), v_sub(w->core_high, w->core_low)), inward = v_set(rule->cliff_values - 1.0);
    V low = v_max(w->low, v_load(u + (rule->cliff_values - 1) * LANES));
    V high = v_min(w->high, NAME(in_rows)(u, v_sub(v_sub(w->count, v_set(1.0)), inward)));
    M steep = v_either(v_le(far, v_sub(w->core_high, low)), v_le(far, v_sub(high, w->core_low)));
    return v_bits(v_both(steep, v_le(v_set(rule->cliff_depth), w->depth)));
}

static int NAME(walk_tile)(const double *sorted, ptrdiff_t rows, const Walk *rule, Lanes *t) {
    NAME(Walker) walkers[LANES / WIDTH];
    ptrdiff_t deepest = (ptrdiff_t)rule->depth[rows];
    int doubt = 0, moving = 0;
    EACH_LANE {
        const double *u = sorted + lane;
        NAME(Walker) *w = walkers + lane / WIDTH;
        V middle, last = v_sub(w->count = GET(count), v_set(1.0));
        int ragged = v_bits(v_lt(w->count, v_set((double)rows)));
        w->doubt = 0;
        if (ragged) {
            w->depth = v_lookup(rule->depth, w->count);
            middle = NAME(in_rows)(u, NAME(quotient)(v_max(w->count, v_set(1.0)), 2));
        } else {
            w->depth = v_set((double)deepest), middle = v_load(u + rows / 2 * LANES);
            w->low = v_load(u + deepest * LANES), w->high = v_load(u + (rows - 1 - deepest) * LANES);
        }
        int again = 0;
        for (;; again = 1) {
            if (ragged || again) w->low = NAME(in_rows)(u, w->depth), w->high = NAME(in_rows)(u, v_sub(last, w->depth));
            NAME(start_walk)(u, rows, rule, middle, w);
            /* The core's other values, and one tail, differ from the commonest. Mostly those are enough. */
            int tied = v_bits(v_lt(v_add(w->distinct, v_set(3.0)), v_mul(v_set(4.0), w->depth)));
            if (again || !tied || !NAME(allow_for_ties)(u, rows, rule, w)) break;
        }
        w->bottom = ragged || again || deepest < 3 ? deepest : NAME(hurry)(u, rows, deepest, rule, w);
        w->top = ragged ? (ptrdiff_t)NAME(least)(v_sub(w->count, w->depth)) : rows - w->bottom;
        SET(centre, middle);
        moving |= ALL_LANES << lane;
    }
    while (moving) EACH_LANE { /* the vectors take turns, as each step waits for the one before */
        if (!(moving >> lane & ALL_LANES)) continue;
        moving &= ~(ALL_LANES << lane);
        moving |= NAME(step)(sorted + lane, rows, rule, walkers + lane / WIDTH) << lane;
    }
    EACH_LANE {
        NAME(Walker) *w = walkers + lane / WIDTH;
        w->doubt |= ALL_LANES & ~v_bits(v_both(v_lt(v_set(-WIDEST), w->low), v_lt(w->high, v_set(WIDEST))));
        w->doubt |= ALL_LANES & ~v_bits(v_le(w->low, w->high));
        if (deepest >= rule->cliff_depth) w->doubt |= NAME(near_cliff)(sorted + lane, rule, w);
        SET(lower, w->low), SET(upper, w->high), SET(scale, v_set(1.0));
        doubt |= w->doubt << lane;
    }
    return doubt;
}

ALWAYS_INLINE void NAME(tile_case)(const double *x, const double *w, ptrdiff_t rows, Lanes *t, int *unsettled,
                                   int weighted, int remove) {
    EACH_LANE {
        V zero = v_set(0.0), centre = v_min(v_max(GET(centre), GET(lower)), GET(upper));
        centre = v_keep(v_lt(v_abs(centre), v_set(INFINITY)), centre);
        NAME(Running) r = NAME(start)(GET(lower), GET(upper), centre, v_set(1.0));
        for (ptrdiff_t i = lane; i < rows * LANES; i += LANES)
            NAME(accumulate)(&r, v_load(x + i), v_load((weighted ? w : x) + i), weighted, remove);
        V count = c_as_v(r.count), below = c_as_v(r.below), above = c_as_v(r.above), outside = v_add(below, above);
        if (!weighted) r.raw_weight = count, r.weight = r.weight_squares = remove ? v_sub(count, outside) : count;
        SET(centre, centre), SET(count, count), SET(below, below), SET(above, above), SET(raw, r.raw);
        SET(first, r.first), SET(second, r.second), SET(reach, r.reach);
        SET(raw_weight, r.raw_weight), SET(weight, r.weight), SET(weight_squares, r.weight_squares);
        M off_centre = v_lt(v_mul(v_mul(v_set(OFF_CENTRE), r.weight), r.second), v_mul(r.first, r.first));
        M off_scale = v_either(v_lt(v_set(WIDEST), r.reach), v_both(v_lt(zero, r.reach), v_lt(r.reach, v_set(1 / WIDEST))));
        int overflow = v_bits(v_lt(zero, outside)) & ~v_bits(v_lt(v_abs(r.raw), v_set(INFINITY)));
        *unsettled |= (v_bits(v_either(off_centre, off_scale)) | overflow) << lane;
    }
}

static int NAME(tile_sums)(const double *x, const double *w, ptrdiff_t rows, int remove, Lanes *t) {
    int unsettled = 0;
    EACH_CASE(NAME(tile_case), w, remove, x, w, rows, t, &unsettled)
    return unsettled;
}

/* Writes up to WIDTH values of a field, if it was asked for. Adding 0 turns -0.0, which a sort may put on
 * either side of 0.0, into 0.0. */
ALWAYS_INLINE void NAME(put)(void *const *out, int field, ptrdiff_t at, ptrdiff_t n, V v) {
    double rest[WIDTH], *to = (double *)out[field];
    if (!to) return;
    if (field >= FIELD_COUNT && field <= FIELD_N_HIGH) c_store((int64_t *)(n < WIDTH ? rest : to + at), v_as_c(v));
    else v_store(n < WIDTH ? rest : to + at, v_add(v, v_set(0.0)));
    for (int i = 0; i < WIDTH && n < WIDTH; i++) if (i < n) memcpy(to + at + i, rest + i, sizeof(double));
}

static int NAME(record)(const Lanes *t, ptrdiff_t n, double size, int summed, double ddof, void *const *out,
                        ptrdiff_t first) {
    V zero = v_set(0.0), one = v_set(1.0), nan = v_set(NAN);
    int partial = 0;
#define PUT(field, v) NAME(put)(out, field, first + lane, n - lane, v)
    for (int lane = 0; lane < n; lane += WIDTH) {
        V count = GET(count), lower = GET(lower), upper = GET(upper), centre = GET(centre), scale = GET(scale);
        partial |= v_bits(v_lt(count, v_set(size > 1 ? size : 1))) << lane;
        PUT(FIELD_LOWER, v_choose(v_lt(zero, count), lower, nan));
        PUT(FIELD_UPPER, v_choose(v_lt(zero, count), upper, nan));
        PUT(FIELD_MEDIAN, centre), PUT(FIELD_MAD, scale), PUT(FIELD_COUNT, count);
        if (!summed) continue;
        V weight = GET(weight), each = v_div(one, weight), shift = v_mul(GET(first), each), effective = weight;
        V raw_mean = v_div(GET(raw), GET(raw_weight)), mean = v_add(v_mul(centre, scale), shift);
        V spread = v_sub(v_mul(GET(second), each), v_mul(shift, shift));
        M equal = v_eq(weight, GET(weight_squares)), bounded = v_le(lower, upper);
        if (v_bits(equal) != ALL_LANES) effective = v_choose(equal, weight, v_div(v_mul(weight, weight), GET(weight_squares)));
        spread = v_choose(v_lt(spread, zero), zero, spread);
        V var = v_mul(spread, v_div(effective, v_sub(effective, v_set(ddof))));
        var = v_choose(v_both(bounded, v_lt(v_set(ddof), effective)), var, nan);
        V std = v_sqrt(var);
        if (v_bits(v_differ(scale, one)))
            mean = v_div(mean, scale), std = v_div(std, scale), var = v_div(v_div(var, scale), scale);
        /* With no outlier the two means are one number, to the last digit. */
        M untouched = v_both(bounded, v_le(v_add(GET(below), GET(above)), zero));
        M by_raw = v_both(v_lt(zero, GET(reach)), v_lt(v_abs(raw_mean), v_set(INFINITY)));
        mean = v_choose(bounded, v_choose(v_both(untouched, by_raw), raw_mean, mean), nan);
        PUT(FIELD_N_LOW, GET(below)), PUT(FIELD_N_HIGH, GET(above));
        PUT(FIELD_MEAN, mean), PUT(FIELD_RAW_MEAN, v_choose(untouched, mean, raw_mean));
        PUT(FIELD_VAR, var), PUT(FIELD_STD, std), PUT(FIELD_EFFECTIVE, effective);
    }
#undef PUT
    return partial & ((1 << n) - 1);
}
