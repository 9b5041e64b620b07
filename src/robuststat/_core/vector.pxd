from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t


cdef extern from "vector_types.h" nogil:
    # A tile holds LANES slices side by side: value i of lane j is at [i * LANES + j].
    enum:
        LANES
        SLACK
        FETCH_AHEAD
        ROW_GROUP
        TILE_HEIGHT
        ROW_BLOCK
        PANEL_HEIGHT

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
        int64_t under_centre, over_centre
        double first, second  # of the measured values inside the window

    ctypedef struct Screen:
        double limit, tie
        double[4] usual_after  # the widest usual gap after 2, 3, 5 and 9 distinct values
        double[16] count, depth, usual, middle
        double[16] lower, upper  # the core's edges going in; the bounds, or NaN, coming out

    ctypedef struct Loops:
        # out[i * step + run] = value i of a run; the runs are `stride` bytes apart
        void (*transpose)(
            const char* data, ptrdiff_t runs, ptrdiff_t stride, ptrdiff_t n, double* out, ptrdiff_t step
        ) noexcept nogil
        # impact.foresee for a whole sorted tile, without branches
        void (*screen_tile)(const double* sorted, ptrdiff_t rows, Screen* screen) noexcept nogil
        # sorted = np.sort(tile, axis=0), with inf for NaN; counts = the values present in each lane
        void (*sort_tile)(
            const double* tile, ptrdiff_t rows, const int32_t* pairs, ptrdiff_t n_pairs,
            double* sorted, int64_t* counts,
        ) noexcept nogil
        # One window, of scale 1, and one Sums for each lane. w may be NULL.
        void (*tile_sums)(
            const double* x, const double* w, ptrdiff_t rows, const Window* windows, int remove, Sums* sums
        ) noexcept nogil
        # Meanwhile it fetches x[ahead:ahead + n] into the cache.
        void (*add_sums)(
            const double* x, const double* w, ptrdiff_t n, ptrdiff_t ahead, const Window* window,
            int remove, Sums* sums,
        ) noexcept nogil
        # low = x[x < lower]; high = x[x > upper]; values within tie of the centre count as on it
        void (*pack_tails)(
            const double* x, ptrdiff_t n, const Window* window, double tie,
            double* low, double* high, Tally* tally,
        ) noexcept nogil
        # out = x[(lower < x) & (x < upper)]
        ptrdiff_t (*pack_between)(
            const double* x, ptrdiff_t n, double lower, double upper, double* out, Tally* tally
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
        # tile = np.clip((x - centre) * scale, -1e100, 1e100), padded. x has n rows in columns `step` apart, and may
        # be the tile.
        void (*standardize)(
            const double* x, ptrdiff_t n, ptrdiff_t columns, ptrdiff_t step, const double* centre,
            const double* scale, double* tile,
        ) noexcept nogil

        # And these on the rows of a wide design. out = weight * the standardised row; it may be the row.
        void (*standardize_row)(const RowUnits* units, const char* row, double weight, double* out) noexcept nogil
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
