/* The vector loops of the summaries, written once. vector.h compiles them for each instruction
 * set, with NAME() adding a suffix. NaN marks a missing value everywhere. */

/* The last, partial vector of x, filled up with missing values. */
ALWAYS_INLINE V NAME(load_rest)(const double *x, ptrdiff_t n) {
    double rest[WIDTH];
    for (int i = 0; i < WIDTH; i++) rest[i] = i < n ? x[i] : NAN;
    return v_load(rest);
}

ALWAYS_INLINE double NAME(total)(V v) {
    double lanes[WIDTH], sum = 0;
    v_store(lanes, v);
    for (int i = 0; i < WIDTH; i++) sum += lanes[i];
    return sum;
}

ALWAYS_INLINE int64_t NAME(count)(C c) {
    int64_t lanes[WIDTH], sum = 0;
    c_store(lanes, c);
    for (int i = 0; i < WIDTH; i++) sum += lanes[i];
    return sum;
}

/* Runs the statements on each vector v of x[0:n]. */
#define EACH_VECTOR(x, n, ...)                                                          \
    {                                                                                   \
        ptrdiff_t i = 0;                                                                \
        for (; i + WIDTH <= (n); i += WIDTH) { V v = v_load((x) + i); __VA_ARGS__ }     \
        if (i < (n)) { V v = NAME(load_rest)((x) + i, (n) - i); __VA_ARGS__ }           \
    }

static void NAME(transpose)(const char *data, ptrdiff_t runs, ptrdiff_t stride, ptrdiff_t n, double *out,
                            ptrdiff_t step) {
    ptrdiff_t run = 0;
    for (; n >= WIDTH && run + WIDTH <= runs; run += WIDTH) {
        for (ptrdiff_t next = 0; next < n; next += WIDTH) {
            ptrdiff_t i = next + WIDTH <= n ? next : n - WIDTH; /* the last square overlaps the one before */
            V v[WIDTH];
            for (int k = 0; k < WIDTH; k++) {
                const char *place = data + (run + k) * stride + i * sizeof(double);
                v[k] = v_load((const double *)place);
                prefetch(place + LANES * stride);
            }
            v_transpose(v);
            for (int k = 0; k < WIDTH; k++) v_store(out + (i + k) * step + run, v[k]);
        }
    }
    for (; run < runs; run++)
        for (ptrdiff_t i = 0; i < n; i++) out[i * step + run] = ((const double *)(data + run * stride))[i];
}

static void NAME(sort_tile)(const double *tile, ptrdiff_t rows, const int32_t *pairs,
                            ptrdiff_t n_pairs, double *sorted, int64_t *counts) {
    for (int lane = 0; lane < LANES; lane += WIDTH) {
        C count = c_zero();
        for (ptrdiff_t i = lane; i < rows * LANES; i += LANES) {
            V v = v_load(tile + i);
            M present = v_le(v, v);
            count = c_add(count, present);
            v_store(sorted + i, v_choose(present, v, v_set(INFINITY)));
        }
        c_store(counts + lane, count);
    }
    for (ptrdiff_t i = 0; i < n_pairs; i++) {
        double *first = sorted + pairs[2 * i], *second = sorted + pairs[2 * i + 1];
        for (int lane = 0; lane < LANES; lane += WIDTH) {
            V a = v_load(first + lane), b = v_load(second + lane);
            v_store(first + lane, v_min(a, b));
            v_store(second + lane, v_max(a, b));
        }
    }
}

typedef struct {
    V count, each, depth, usual, limit, mean, var;
} NAME(Sure);

/* Takes the steps that surely pass, from `edge` along rows from, from + way, ... before `to`.
 * Returns the bound reached; gap and outside describe the step not taken, and are 0 if none is left.
 *
 * Impact is judged with the other side still at `base`. Whatever that side then does to the mean, it adds
 * more to the allowance than to the rise, as long as this step's own shift of the mean is within `slack`. */
ALWAYS_INLINE V NAME(sure_steps)(const double *u, ptrdiff_t from, ptrdiff_t to, int way, const NAME(Sure) *sure,
                                 V edge, V base, V *gap, V *outside) {
    V zero = v_set(0.0), sign = v_set(way), var = sure->var, reach = v_mul(sign, v_sub(edge, sure->mean));
    V slack = v_mul(sure->limit, v_mul(sign, v_sub(sure->mean, base)));
    *gap = *outside = zero;
    for (ptrdiff_t i = from; i != to; i += way) {
        V next = v_load(u + i * LANES), step = v_mul(sign, v_sub(next, edge));
        V beyond = way > 0 ? v_sub(sure->count, v_set((double)i)) : v_set(i + 1.0);
        M active = v_both(v_both(v_lt(zero, beyond), v_le(beyond, sure->depth)), v_le(*outside, zero));
        V shift = v_mul(v_mul(beyond, sure->each), step), further = v_sub(step, shift);
        V rise = v_mul(shift, v_add(v_add(reach, reach), further));
        M harmless = v_both(v_le(rise, v_mul(sure->limit, var)), v_le(shift, slack));
        M unusual = v_lt(v_mul(sure->usual, v_mul(sign, v_sub(edge, base))), step);
        *gap = v_choose(v_both(active, unusual), v_choose(harmless, zero, step), *gap);
        *outside = v_choose(v_both(active, unusual), v_choose(harmless, zero, beyond), *outside);
        M taken = v_both(active, v_le(*outside, zero));
        edge = v_choose(taken, next, edge);
        var = v_add(var, v_keep(taken, rise));
        reach = v_add(reach, v_keep(taken, further));
    }
    return edge;
}

/* Whether no step is left, or the next is surely refused and lies within the depth that ties allow. */
ALWAYS_INLINE M NAME(sure_stop)(const Screen *screen, V count, V distinct, V usual, V growth, V outside) {
    V impact = v_mul(v_mul(v_set(4.0), v_mul(outside, v_sub(count, outside))), v_mul(growth, growth));
    M refused = v_both(v_lt(v_mul(v_set(screen->limit), v_mul(count, count)), impact), v_lt(usual, growth));
    refused = v_both(refused, v_le(v_mul(v_set(5.0), outside), v_add(distinct, v_set(4.0))));
    return v_le(v_choose(refused, v_set(0.0), outside), v_set(0.0));
}

static void NAME(screen_tile)(const double *sorted, ptrdiff_t rows, Screen *screen) {
    ptrdiff_t deepest = 0, top_start = rows;
    for (int lane = 0; lane < LANES; lane++) {
        ptrdiff_t depth = (ptrdiff_t)screen->depth[lane], start = (ptrdiff_t)screen->count[lane] - depth;
        deepest = depth > deepest ? depth : deepest;
        top_start = start < top_start ? start : top_start;
    }
    for (int lane = 0; lane < LANES; lane += WIDTH) {
        const double *u = sorted + lane;
        V count = v_load(screen->count + lane), middle = v_load(screen->middle + lane);
        V low = v_load(screen->lower + lane), high = v_load(screen->upper + lane);
        V tie = v_mul(v_set(screen->tie), v_max(v_abs(low), v_abs(high)));
        V one = v_set(1.0), first = v_set(0.0), second = first, distinct = one, last = v_sub(low, middle);
        for (ptrdiff_t i = 0; i < rows; i++) {
            V d = v_sub(v_min(v_max(v_load(u + i * LANES), low), high), middle);
            distinct = v_add(distinct, v_keep(v_lt(tie, v_sub(d, last)), one));
            first = v_add(first, d);
            second = v_add(second, v_mul(d, d));
            last = d;
        }
        V absent = v_sub(v_set((double)rows), count), each = v_div(one, count); /* these were clipped to high */
        first = v_mul(v_sub(first, v_mul(absent, last)), each);
        V var = v_sub(v_mul(v_sub(second, v_mul(absent, v_mul(last, last))), each), v_mul(first, first));
        NAME(Sure) sure = {count, each, v_load(screen->depth + lane), v_load(screen->usual + lane),
                           v_set(screen->limit), v_add(middle, first), var};

        V left, below, right, above, usual = v_set(screen->usual_after[0]);
        V lower = NAME(sure_steps)(u, deepest - 1, -1, -1, &sure, low, high, &left, &below);
        V upper = NAME(sure_steps)(u, top_start, rows, 1, &sure, high, low, &right, &above);
        for (int i = 1; i < 4; i++)
            usual = v_choose(v_lt(v_set(1 << i), distinct), v_set(screen->usual_after[i]), usual);
        V unit = v_div(one, v_sub(upper, lower));
        M settled = v_both(v_lt(one, distinct), v_both(v_lt(v_set(1e-280), var), v_lt(var, v_set(1e280))));
        settled = v_both(settled, NAME(sure_stop)(screen, count, distinct, usual, v_mul(left, unit), below));
        settled = v_both(settled, NAME(sure_stop)(screen, count, distinct, usual, v_mul(right, unit), above));
        v_store(screen->lower + lane, v_choose(settled, lower, v_set(NAN)));
        v_store(screen->upper + lane, upper);
    }
}

typedef struct {
    V lower, upper, centre, scale;
    C count, below, above;
    V raw, first, second, reach, raw_weight, weight, weight_squares;
} NAME(Running);

ALWAYS_INLINE NAME(Running) NAME(start)(V lower, V upper, V centre, V scale) {
    V zero = v_set(0.0);
    NAME(Running) r = {lower, upper, v_mul(centre, scale), scale, c_zero(), c_zero(), c_zero(),
                       zero, zero, zero, zero, zero, zero, zero};
    return r;
}

ALWAYS_INLINE void NAME(accumulate)(NAME(Running) *r, V v, V w, int weighted, int remove) {
    M present = v_le(v, v);
    M kept = remove ? v_both(v_le(r->lower, v), v_le(v, r->upper)) : present;
    V clipped = remove ? v : v_min(v_max(v, r->lower), r->upper);
    V d = v_keep(kept, v_sub(v_mul(clipped, r->scale), r->centre));
    r->count = c_add(r->count, present);
    r->below = c_add(r->below, v_lt(v, r->lower));
    r->above = c_add(r->above, v_lt(r->upper, v));
    r->reach = v_max(r->reach, v_abs(d));
    V weighed = d;
    if (weighted) {
        r->raw_weight = v_add(r->raw_weight, v_keep(present, w));
        v = v_mul(v, w);
        w = v_keep(kept, w);
        r->weight = v_add(r->weight, w);
        r->weight_squares = v_add(r->weight_squares, v_mul(w, w));
        weighed = v_mul(w, d);
    }
    r->raw = v_add(r->raw, v_keep(present, v));
    r->first = v_add(r->first, weighed);
    r->second = v_add(r->second, v_mul(weighed, d));
}

/* Each case gets a loop of its own, with no test inside. */
#define EACH_CASE(loop, w, remove, ...)                                      \
    if (w) { if (remove) loop(__VA_ARGS__, 1, 1); else loop(__VA_ARGS__, 1, 0); } \
    else { if (remove) loop(__VA_ARGS__, 0, 1); else loop(__VA_ARGS__, 0, 0); }

#define GATHER(name, field)                                                  \
    double name[WIDTH];                                                      \
    for (int i = 0; i < WIDTH; i++) name[i] = windows[lane + i].field;

#define SCATTER(type, store, field)                                          \
    {                                                                        \
        type lanes[WIDTH];                                                   \
        store(lanes, r.field);                                               \
        for (int i = 0; i < WIDTH; i++) sums[lane + i].field = lanes[i];     \
    }

ALWAYS_INLINE void NAME(tile_case)(const double *x, const double *w, ptrdiff_t rows,
                                   const Window *windows, Sums *sums, int weighted, int remove) {
    for (int lane = 0; lane < LANES; lane += WIDTH) {
        GATHER(lower, lower) GATHER(upper, upper) GATHER(centre, centre)
        NAME(Running) r = NAME(start)(v_load(lower), v_load(upper), v_load(centre), v_set(1.0));
        for (ptrdiff_t i = lane; i < rows * LANES; i += LANES)
            NAME(accumulate)(&r, v_load(x + i), v_load((weighted ? w : x) + i), weighted, remove);
        SCATTER(int64_t, c_store, count) SCATTER(int64_t, c_store, below) SCATTER(int64_t, c_store, above)
        SCATTER(double, v_store, raw) SCATTER(double, v_store, reach)
        SCATTER(double, v_store, first) SCATTER(double, v_store, second)
        if (weighted) {
            SCATTER(double, v_store, raw_weight) SCATTER(double, v_store, weight)
            SCATTER(double, v_store, weight_squares)
        }
    }
}

static void NAME(tile_sums)(const double *x, const double *w, ptrdiff_t rows, const Window *windows,
                            int remove, Sums *sums) {
    EACH_CASE(NAME(tile_case), w, remove, x, w, rows, windows, sums)
}

ALWAYS_INLINE void NAME(run_case)(const double *x, const double *w, ptrdiff_t n, ptrdiff_t ahead,
                                  const Window *window, Sums *sums, int weighted, int remove) {
    NAME(Running) r = NAME(start)(v_set(window->lower), v_set(window->upper), v_set(window->centre),
                                  v_set(window->scale));
    EACH_VECTOR(x, n,
        prefetch(x + i + ahead);
        V weight = !weighted ? v : i + WIDTH <= n ? v_load(w + i) : NAME(load_rest)(w + i, n - i);
        NAME(accumulate)(&r, v, weight, weighted, remove);
    )
    double reach[WIDTH];
    v_store(reach, r.reach);
    for (int i = 0; i < WIDTH; i++) sums->reach = reach[i] > sums->reach ? reach[i] : sums->reach;
    sums->count += NAME(count)(r.count);
    sums->below += NAME(count)(r.below);
    sums->above += NAME(count)(r.above);
    sums->raw += NAME(total)(r.raw);
    sums->first += NAME(total)(r.first);
    sums->second += NAME(total)(r.second);
    if (weighted) {
        sums->raw_weight += NAME(total)(r.raw_weight);
        sums->weight += NAME(total)(r.weight);
        sums->weight_squares += NAME(total)(r.weight_squares);
    }
}

static void NAME(add_sums)(const double *x, const double *w, ptrdiff_t n, ptrdiff_t ahead,
                           const Window *window, int remove, Sums *sums) {
    EACH_CASE(NAME(run_case), w, remove, x, w, n, ahead, window, sums)
}

static void NAME(pack_tails)(const double *x, ptrdiff_t n, const Window *window, double tie,
                             double *low, double *high, Tally *tally) {
    V lower = v_set(window->lower), upper = v_set(window->upper);
    V centre = v_set(window->centre), scale = v_set(window->scale);
    V first = v_set(0.0), second = first;
    ptrdiff_t n_low = 0, n_high = 0;
    EACH_VECTOR(x, n,
        prefetch(x + i + FETCH_AHEAD);
        n_low += v_pack(low + n_low, v, v_lt(v, lower));
        n_high += v_pack(high + n_high, v, v_lt(upper, v));
        V d = v_keep(v_both(v_le(lower, v), v_le(v, upper)), v_mul(v_sub(v, centre), scale));
        first = v_add(first, d);
        second = v_add(second, v_mul(d, d));
    )
    /* A second loop over the same cached block: one would run out of registers. */
    V under = v_set(window->centre - tie), over = v_set(window->centre + tie);
    C count = c_zero(), up_to = count, from = count, n_under = count, n_over = count;
    EACH_VECTOR(x, n,
        count = c_add(count, v_le(v, v));
        up_to = c_add(up_to, v_le(v, lower));
        from = c_add(from, v_le(upper, v));
        n_under = c_add(n_under, v_lt(v, under));
        n_over = c_add(n_over, v_lt(over, v));
    )
    tally->low += n_low;
    tally->high += n_high;
    tally->first += NAME(total)(first);
    tally->second += NAME(total)(second);
    tally->count += NAME(count)(count);
    tally->up_to_lower += NAME(count)(up_to);
    tally->from_upper += NAME(count)(from);
    tally->under_centre += NAME(count)(n_under);
    tally->over_centre += NAME(count)(n_over);
}

static ptrdiff_t NAME(pack_between)(const double *x, ptrdiff_t n, double from, double to, double *out,
                                    Tally *tally) {
    V lower = v_set(from), upper = v_set(to);
    C count = c_zero(), low = count, high = count, up_to = count, from_upper = count;
    ptrdiff_t packed = 0;
    EACH_VECTOR(x, n,
        prefetch(x + i + FETCH_AHEAD);
        packed += v_pack(out + packed, v, v_both(v_lt(lower, v), v_lt(v, upper)));
        count = c_add(count, v_le(v, v));
        low = c_add(low, v_lt(v, lower));
        high = c_add(high, v_lt(upper, v));
        up_to = c_add(up_to, v_le(v, lower));
        from_upper = c_add(from_upper, v_le(upper, v));
    )
    tally->count += NAME(count)(count);
    tally->low += NAME(count)(low);
    tally->high += NAME(count)(high);
    tally->up_to_lower += NAME(count)(up_to);
    tally->from_upper += NAME(count)(from_upper);
    return packed;
}

static ptrdiff_t NAME(pack_present)(const double *x, ptrdiff_t n, double *out) {
    ptrdiff_t packed = 0;
    EACH_VECTOR(x, n, packed += v_pack(out + packed, v, v_le(v, v));)
    return packed;
}

static void NAME(partition)(const double *x, ptrdiff_t n, double at, double *less, double *more,
                            ptrdiff_t *counts) {
    V pivot = v_set(at);
    ptrdiff_t n_less = 0, n_more = 0;
    EACH_VECTOR(x, n,
        n_less += v_pack(less + n_less, v, v_lt(v, pivot));
        n_more += v_pack(more + n_more, v, v_lt(pivot, v));
    )
    counts[0] = n_less;
    counts[1] = n_more;
}

static void NAME(cells)(const double *x, ptrdiff_t n, double low, double scale, double last, int *out) {
    EACH_VECTOR(x, n,
        double z[WIDTH];
        v_store(z, v_min(v_max(v_mul(v_sub(v, v_set(low)), v_set(scale)), v_set(0.0)), v_set(last)));
        for (int k = 0; k < WIDTH; k++) out[i + k] = (int)z[k];
    )
}

#include "linear_loops.h"

static const Loops NAME(loops) = {
    NAME(transpose), NAME(screen_tile), NAME(sort_tile), NAME(tile_sums), NAME(add_sums), NAME(pack_tails), NAME(pack_between),
    NAME(pack_present), NAME(partition), NAME(cells),
    NAME(add_gram), NAME(multiply), NAME(square_norms), NAME(standardize), NAME(standardize_row),
    NAME(dot_rows), NAME(add_rows), NAME(dot), NAME(add_scaled), NAME(add_products), NAME(pack_double),
    NAME(pack_single), NAME(norms_double), NAME(norms_single), NAME(shorten),
};
