/* The vector loops of the summaries, written once. vector.h compiles them for each instruction
 * set, with NAME() adding a suffix. NaN marks a missing value everywhere. */

/* The last, partial vector of x, filled up with missing values. */
ALWAYS_INLINE V NAME(load_rest)(const double *x, ptrdiff_t n) {
#ifdef SIMD_AVX512
    return _mm512_mask_loadu_pd(v_set(NAN), (__mmask8)((1 << n) - 1), x);
#else
    double rest[WIDTH];
    for (int i = 0; i < WIDTH; i++) rest[i] = i < n ? x[i] : NAN;
    return v_load(rest);
#endif
}

ALWAYS_INLINE double NAME(total)(V v) { return v_fold(v_add, v); }
ALWAYS_INLINE double NAME(least)(V v) { return v_fold(v_min, v); }
ALWAYS_INLINE double NAME(largest)(V v) { return v_fold(v_max, v); }
ALWAYS_INLINE int64_t NAME(count)(C c) { return (int64_t)NAME(total)(c_as_v(c)); }

/* Runs the statements on each vector v of x[0:n]. */
#define EACH_VECTOR(x, n, ...)                                                          \
    {                                                                                   \
        ptrdiff_t i = 0;                                                                \
        for (; i + WIDTH <= (n); i += WIDTH) { V v = v_load((x) + i); __VA_ARGS__ }     \
        if (i < (n)) { V v = NAME(load_rest)((x) + i, (n) - i); __VA_ARGS__ }           \
    }

#include "input_loops.h"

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

ALWAYS_INLINE void NAME(run_case)(const double *x, const double *w, ptrdiff_t n, ptrdiff_t ahead,
                                  const Window *window, Sums *sums, int weighted, int remove) {
    NAME(Running) r = NAME(start)(v_set(window->lower), v_set(window->upper), v_set(window->centre),
                                  v_set(window->scale));
    EACH_VECTOR(x, n,
        prefetch(x + i + ahead);
        V weight = !weighted ? v : i + WIDTH <= n ? v_load(w + i) : NAME(load_rest)(w + i, n - i);
        NAME(accumulate)(&r, v, weight, weighted, remove);
    )
    sums->reach = NAME(largest)(v_max(r.reach, v_set(sums->reach)));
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

ALWAYS_INLINE void NAME(tails_case)(int size, const char *data, ptrdiff_t n, const Window *window, double tie,
                                    double *out, Census *census) {
    V lower = v_set(window->lower), upper = v_set(window->upper), centre = v_set(window->centre);
    V under = v_set(window->centre - tie), over = v_set(window->centre + tie), scale = v_set(window->scale);
    V first = v_load(census->first), second = v_load(census->second);
    C inside = c_zero(), from = inside, up_to = inside, n_under = inside, n_over = inside;
    ptrdiff_t packed = census->packed;
    for (ptrdiff_t i = 0; i < n; i += WIDTH) {
        double rest[WIDTH];
        if (i + WIDTH > n) for (int k = 0; k < WIDTH; k++) rest[k] = i + k < n ? INPUT(data + (i + k) * size, size) : NAN;
        V v = i + WIDTH > n ? v_load(rest) : NAME(load_input)(data + i * size, size);
        prefetch(data + i * size + FETCH_AHEAD * sizeof(double));
        V d = v_sub(v, centre), clipped = v_min(v_max(v, lower), upper);
        M kept = v_eq(v, clipped);
        packed += v_pack(out + packed, v, v_differ(v, clipped));
        d = v_keep(kept, v_mul(d, scale));
        first = v_add(first, d);
        second = v_fma(d, d, second);
        inside = c_add(inside, kept);
        up_to = c_add(up_to, v_le(v, lower));
        from = c_add(from, v_le(upper, v));
        n_under = c_add(n_under, v_lt(v, under));
        n_over = c_add(n_over, v_lt(over, v));
    }
    v_store(census->first, first);
    v_store(census->second, second);
    census->packed = packed;
    census->inside += NAME(count)(inside);
    census->up_to_lower += NAME(count)(up_to);
    census->from_upper += NAME(count)(from);
    census->under_centre += NAME(count)(n_under);
    census->over_centre += NAME(count)(n_over);
}

static void NAME(pack_tails)(const char *data, int size, ptrdiff_t n, const Window *window, double tie,
                             double *out, Census *census) {
    EACH_INPUT(NAME(tails_case), size, data, n, window, tie, out, census)
}

static ptrdiff_t NAME(straddle)(const double *x, ptrdiff_t n, double sign, double at, double *nearest) {
    V pivot = v_set(at), under = v_set(nearest[0]), over = v_set(nearest[1]);
    C count = c_zero();
    EACH_VECTOR(x, n,
        v = v_mul(v, v_set(sign));
        M beyond = v_lt(pivot, v);
        count = c_add(count, beyond);
        under = v_max(v_choose(beyond, v_set(-INFINITY), v), under);
        over = v_min(v_choose(beyond, v, v_set(INFINITY)), over);
    )
    nearest[0] = NAME(largest)(under), nearest[1] = NAME(least)(over);
    return NAME(count)(count);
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

static ptrdiff_t NAME(pack_unseen)(const double *x, ptrdiff_t n, double from, double to, const double *seen,
                                   ptrdiff_t n_seen, double *out) {
    ptrdiff_t packed = 0;
    EACH_VECTOR(x, n,
        prefetch(x + i + FETCH_AHEAD);
        M fresh = v_both(v_lt(v_set(from), v), v_lt(v, v_set(to)));
        for (ptrdiff_t j = 0; j < n_seen; j++) fresh = v_both(fresh, v_differ(v, v_set(seen[j])));
        if (v_bits(fresh)) packed += v_pack(out + packed, v, fresh);
    )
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

#include "tile_loops.h"
#include "linear_loops.h"

static const Loops NAME(loops) = {
    NAME(widen), NAME(transpose_input), NAME(sort_tile), NAME(walk_tile), NAME(tile_sums), NAME(record),
    NAME(add_sums), NAME(pack_tails), NAME(straddle), NAME(pack_between), NAME(pack_unseen),
    NAME(pack_present), NAME(partition), NAME(cells),
    NAME(add_gram), NAME(multiply), NAME(square_norms), NAME(copy), NAME(standardize), NAME(standardize_row),
    NAME(dot_rows), NAME(add_rows), NAME(dot), NAME(add_scaled), NAME(add_products), NAME(pack_double),
    NAME(pack_single), NAME(norms_double), NAME(norms_single), NAME(shorten),
};
