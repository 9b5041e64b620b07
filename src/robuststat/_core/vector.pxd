from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t


cdef extern from "vector_types.h" nogil:
    # A tile holds LANES slices side by side: value i of lane j is at [i * LANES + j].
    enum:
        LANES
        TILE_ROWS
        SORT_ROWS
        SLACK
        FETCH_AHEAD
        ROW_GROUP
        TILE_HEIGHT
        ROW_BLOCK
        PANEL_HEIGHT

    # What a summary can ask for. Those from FIELD_N_LOW on need the sums; three, from FIELD_COUNT, are int64.
    enum:
        FIELD_COUNT
        FIELD_N_LOW
        FIELD_N_HIGH
        FIELD_TOTAL

    const double WIDEST, OFF_CENTRE

    void prefetch(const void* address)

    # out[top:bottom, left:right] += sign * x[first:stop, top:bottom].T @ x[first:stop, left:right], where the rows of
    # x are ld apart and those of out q. Only the upper triangle is sure to be updated, unless `lower` says that
    # x[first:stop, left:right] is lower-triangular. x is read up to ROW_BLOCK - 1 values beyond those columns.
    ctypedef struct Products:
        const double* x
        ptrdiff_t ld, first, stop, top, bottom, left, right
        bint lower
        double sign
        double* out
        ptrdiff_t q

    # How to standardise a row of n doubles or floats.
    ctypedef struct RowUnits:
        bint single
        ptrdiff_t n
        const double* centre
        const double* scale

    # Values are clipped to [lower, upper], then measured as (x - centre) * scale.
    ctypedef struct Window:
        double lower, upper, centre, scale

    ctypedef struct Sums:
        int64_t count, below, above
        double raw  # of the values as they came
        double first, second, reach  # sum, sum of squares and largest size of the measured values
        double raw_weight, weight, weight_squares  # with weights only: of all, and of those kept

    ctypedef struct Tally:
        int64_t count
        int64_t low, high  # strictly outside the window
        int64_t up_to_lower, from_upper  # the same, with the values on its edges

    ctypedef struct Census:
        int64_t packed, inside  # strictly outside the window, and not
        int64_t up_to_lower, from_upper  # on or beyond each edge
        int64_t under_centre, over_centre
        # Of the measured values inside. Each lane keeps its own, so that blocks of any size round alike.
        double[8] first, second

    ctypedef struct Lanes:  # a Window and a Sums for each slice of a tile
        double[16] lower, upper, centre, scale, count, below, above
        double[16] raw, first, second, reach, raw_weight, weight, weight_squares

    ctypedef struct Walk:  # the settings and constants of impact.pyx
        double limit, tie, leeway, cliff_ratio
        int cliff_depth, cliff_values  # a cliff needs a core this deep, and this many values far beyond it
        const double* usual_gap
        double[513] depth  # by count

    ctypedef struct Loops:
        # An input is aligned float64, float32 or uint16, of `size` bytes, in runs that are `stride` bytes apart.
        # out[run * step + i] = value i of a run. Meanwhile it fetches what lies `ahead` bytes on.
        void (*widen)(
            const char* data, int size, ptrdiff_t runs, ptrdiff_t stride, ptrdiff_t n, double* out, ptrdiff_t step,
            ptrdiff_t ahead,
        ) noexcept nogil
        # out[i * step + run] = value i of a run
        void (*transpose_input)(
            const char* data, int size, ptrdiff_t runs, ptrdiff_t stride, ptrdiff_t n, double* out, ptrdiff_t step
        ) noexcept nogil

        # Those of a tile return one bit for each lane.
        # sorted = np.sort(x, axis=0), with inf for NaN; sets the counts. Given room for singles, it sorts in float32.
        void (*sort_tile)(const double* x, ptrdiff_t rows, float* singles, double* sorted, Lanes* lanes) noexcept nogil
        # Sets the windows as impact.safeguarded_bounds does. Returns the rare lanes that it leaves to that.
        int (*walk_tile)(const double* sorted, ptrdiff_t rows, const Walk* rule, Lanes* lanes) noexcept nogil
        # Sets the sums, on a scale of 1; w may be NULL. Returns the lanes that need moments.settled_sums.
        int (*tile_sums)(const double* x, const double* w, ptrdiff_t rows, int remove, Lanes* lanes) noexcept nogil
        # out[field][first:first + n] = the results. Returns the lanes with a count of 0, or under `size`.
        int (*record)(
            const Lanes* lanes, ptrdiff_t n, double size, int summed, double ddof, void** out, ptrdiff_t first
        ) noexcept nogil

        # Meanwhile it fetches x[ahead:ahead + n] into the cache.
        void (*add_sums)(
            const double* x, const double* w, ptrdiff_t n, ptrdiff_t ahead, const Window* window,
            int remove, Sums* sums,
        ) noexcept nogil
        # Adds to out the input's values outside the window. Those within tie of the centre count as on it.
        void (*pack_tails)(
            const char* data, int size, ptrdiff_t n, const Window* window, double tie, double* out, Census* census
        ) noexcept nogil
        # Counts z > pivot, for z = sign * x. Raises nearest[0] to the other values, and lowers nearest[1] to those.
        ptrdiff_t (*straddle)(const double* x, ptrdiff_t n, double sign, double pivot, double* nearest) noexcept nogil
        # out = x[(lower < x) & (x < upper)]
        ptrdiff_t (*pack_between)(
            const double* x, ptrdiff_t n, double lower, double upper, double* out, Tally* tally
        ) noexcept nogil
        # The same, without the values that are in seen.
        ptrdiff_t (*pack_unseen)(
            const double* x, ptrdiff_t n, double lower, double upper, const double* seen, ptrdiff_t n_seen, double* out
        ) noexcept nogil
        # out = x[~np.isnan(x)]; out may be x
        ptrdiff_t (*pack_present)(const double* x, ptrdiff_t n, double* out) noexcept nogil
        # less = x[x < pivot]; more = x[x > pivot]; either may be x
        void (*partition)(
            const double* x, ptrdiff_t n, double pivot, double* less, double* more, ptrdiff_t* counts
        ) noexcept nogil
        # out = np.clip((x - low) * scale, 0, last).astype(int), written up to a whole number of vectors
        void (*cells)(const double* x, ptrdiff_t n, double low, double scale, double last, int* out) noexcept nogil

        # The rest work on a tile of a design. gram += tril(tile.T @ (w * tile)); moment += tile.T @ (w * y)
        void (*add_gram)(
            const double* tile, ptrdiff_t rows, ptrdiff_t columns, const double* w, const double* y,
            double* gram, double* moment,
        ) noexcept nogil
        # out = tile @ coef
        void (*multiply)(
            const double* tile, ptrdiff_t rows, ptrdiff_t columns, const double* coef, double* out
        ) noexcept nogil
        # out = ((tile @ factor.T) ** 2).sum(1), for a lower-triangular factor or, if NULL, the identity
        void (*square_norms)(
            const double* tile, ptrdiff_t rows, ptrdiff_t columns, const double* factor, double* out
        ) noexcept nogil
        # out[:n] = x and out[n:size] = 0, where size is n or padded. For so few values memcpy can be slow.
        void (*copy)(const double* x, ptrdiff_t n, ptrdiff_t size, double* out) noexcept nogil
        # tile = np.clip((x - centre) * scale, -1e100, 1e100), padded. x has n rows in columns `step` apart, and may
        # be the tile.
        void (*standardize)(
            const double* x, ptrdiff_t n, ptrdiff_t columns, ptrdiff_t step, const double* centre,
            const double* scale, double* tile,
        ) noexcept nogil

        # And these on the rows of a wide design. out = weight * the standardised row; it may be the row.
        # Meanwhile a later one is fetched into the cache.
        void (*standardize_row)(
            const RowUnits* units, const char* row, const char* later, double weight, double* out
        ) noexcept nogil
        # For four standardised rows z, out = z @ coef, or their squared norms; and out += factors @ z.
        # Meanwhile four more are fetched into the cache.
        void (*dot_rows)(const RowUnits* units, const char** rows, const double* coef, double* out) noexcept nogil
        void (*add_rows)(const RowUnits* units, const char** rows, const double* factors, double* out) noexcept nogil
        double (*dot)(const double* a, const double* b, ptrdiff_t n) noexcept nogil
        # out += factor * x
        void (*add_scaled)(double* out, const double* x, ptrdiff_t n, double factor) noexcept nogil
        void (*add_products)(const Products* products) noexcept nogil
        # Rearrange a lower-triangular factor, into at most (q + 48) * (q + 96) / 2 values
        void (*pack_double)(const double* factor, ptrdiff_t q, double* packed) noexcept nogil
        void (*pack_single)(const double* factor, ptrdiff_t q, float* packed) noexcept nogil
        # out = ((rows @ factor.T) ** 2).sum(1), for the first n of PANEL_HEIGHT rows
        void (*norms_double)(
            const double* rows, ptrdiff_t n, ptrdiff_t ld, ptrdiff_t q, const double* packed, double* out
        ) noexcept nogil
        void (*norms_single)(
            const float* rows, ptrdiff_t n, ptrdiff_t ld, ptrdiff_t q, const float* packed, double* out
        ) noexcept nogil
        # out = x, for a padded row. Returns weights @ x ** 2
        double (*shorten)(const double* x, ptrdiff_t n, const double* weights, float* out) noexcept nogil


cdef Loops loops

cdef void sort(double* x, Py_ssize_t n) noexcept nogil


cdef inline Window get_window(const Lanes* t, Py_ssize_t i) noexcept nogil:
    return Window(t.lower[i], t.upper[i], t.centre[i], t.scale[i])


cdef inline void set_window(Lanes* t, Py_ssize_t i, Window w) noexcept nogil:
    t.lower[i], t.upper[i], t.centre[i], t.scale[i] = w.lower, w.upper, w.centre, w.scale


cdef inline void set_sums(Lanes* t, Py_ssize_t i, const Sums* s) noexcept nogil:
    t.count[i], t.below[i], t.above[i], t.raw[i] = s.count, s.below, s.above, s.raw
    t.first[i], t.second[i], t.reach[i] = s.first, s.second, s.reach
    t.raw_weight[i], t.weight[i], t.weight_squares[i] = s.raw_weight, s.weight, s.weight_squares
