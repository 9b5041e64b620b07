/* What the vector loops exchange with Cython. vector.pxd says what each loop does. */
#ifndef ROBUSTSTAT_VECTOR_TYPES_H
#define ROBUSTSTAT_VECTOR_TYPES_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define LANES 16 /* slices in a tile */
#define TILE_ROWS 512   /* the most values in each */
#define SORT_ROWS 8     /* a tile is sorted in a whole number of such blocks */
#define WIDEST 1e140    /* distances between its inverse and this can be squared safely */
#define OFF_CENTRE 0.99 /* a mean over 10 sd from the centre: the variance would lose digits */
#define SLACK 8  /* spare values at the end of a buffer that a loop packs into */
#define FETCH_AHEAD 512 /* values between a pass over memory and its prefetching */
#define ROW_GROUP 32    /* a design's tile is padded to a multiple of this many rows, */
#define TILE_HEIGHT 96  /* and has at most this many: its columns then spread over the cache's sets */
#define ROW_BLOCK 8     /* a wide design's rows are padded to a multiple of this many values, */
#define PANEL_HEIGHT 96 /* and taken this many at a time */
#define FARTHEST 1e100  /* the largest standardised value, so that squares stay finite */

#if defined(__GNUC__)
#define prefetch(address) __builtin_prefetch(address)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define LINE_ALIGNED __attribute__((aligned(64)))
#else
#define prefetch(address) ((void)0)
#define ALWAYS_INLINE static __forceinline
#define LINE_ALIGNED __declspec(align(64))
#endif

typedef struct {
    const double *x;
    ptrdiff_t ld, first, stop, top, bottom, left, right;
    int lower;
    double sign, *out;
    ptrdiff_t q;
} Products;

typedef struct {
    int single;
    ptrdiff_t n;
    const double *centre, *scale;
} RowUnits;

typedef struct {
    double lower, upper, centre, scale;
} Window;

typedef struct {
    int64_t count, below, above;
    double raw, first, second, reach, raw_weight, weight, weight_squares;
} Sums;

typedef struct {
    int64_t count, low, high, up_to_lower, from_upper;
} Tally;

typedef struct {
    int64_t packed, inside, up_to_lower, from_upper, under_centre, over_centre;
    double first[SLACK], second[SLACK];
} Census;

typedef struct LINE_ALIGNED {
    double lower[LANES], upper[LANES], centre[LANES], scale[LANES], count[LANES], below[LANES], above[LANES];
    double raw[LANES], first[LANES], second[LANES], reach[LANES];
    double raw_weight[LANES], weight[LANES], weight_squares[LANES];
} Lanes;

typedef struct {
    double limit, tie, leeway, cliff_ratio;
    int cliff_depth, cliff_values;
    const double *usual_gap;
    double depth[TILE_ROWS + 1];
} Walk;

enum {
    FIELD_LOWER, FIELD_UPPER, FIELD_MEDIAN, FIELD_MAD, FIELD_COUNT, FIELD_N_LOW, FIELD_N_HIGH,
    FIELD_MEAN, FIELD_RAW_MEAN, FIELD_VAR, FIELD_STD, FIELD_EFFECTIVE, FIELD_TOTAL
};

typedef struct {
    void (*widen)(const char *, int, ptrdiff_t, ptrdiff_t, ptrdiff_t, double *, ptrdiff_t, ptrdiff_t);
    void (*transpose_input)(const char *, int, ptrdiff_t, ptrdiff_t, ptrdiff_t, double *, ptrdiff_t);
    void (*sort_tile)(const double *, ptrdiff_t, float *, double *, Lanes *);
    int (*walk_tile)(const double *, ptrdiff_t, const Walk *, Lanes *);
    int (*tile_sums)(const double *, const double *, ptrdiff_t, int, Lanes *);
    int (*record)(const Lanes *, ptrdiff_t, double, int, double, void *const *, ptrdiff_t);
    void (*add_sums)(const double *, const double *, ptrdiff_t, ptrdiff_t, const Window *, int, Sums *);
    void (*pack_tails)(const char *, int, ptrdiff_t, const Window *, double, double *, Census *);
    ptrdiff_t (*straddle)(const double *, ptrdiff_t, double, double, double *);
    ptrdiff_t (*pack_between)(const double *, ptrdiff_t, double, double, double *, Tally *);
    ptrdiff_t (*pack_unseen)(const double *, ptrdiff_t, double, double, const double *, ptrdiff_t, double *);
    ptrdiff_t (*pack_present)(const double *, ptrdiff_t, double *);
    void (*partition)(const double *, ptrdiff_t, double, double *, double *, ptrdiff_t *);
    void (*cells)(const double *, ptrdiff_t, double, double, double, int *);
    void (*add_gram)(const double *, ptrdiff_t, ptrdiff_t, const double *, const double *, double *, double *);
    void (*multiply)(const double *, ptrdiff_t, ptrdiff_t, const double *, double *);
    void (*square_norms)(const double *, ptrdiff_t, ptrdiff_t, const double *, double *);
    void (*copy)(const double *, ptrdiff_t, ptrdiff_t, double *);
    void (*standardize)(const double *, ptrdiff_t, ptrdiff_t, ptrdiff_t, const double *, const double *, double *);
    void (*standardize_row)(const RowUnits *, const char *, const char *, double, double *);
    void (*dot_rows)(const RowUnits *, const char *const *, const double *, double *);
    void (*add_rows)(const RowUnits *, const char *const *, const double *, double *);
    double (*dot)(const double *, const double *, ptrdiff_t);
    void (*add_scaled)(double *, const double *, ptrdiff_t, double);
    void (*add_products)(const Products *);
    void (*pack_double)(const double *, ptrdiff_t, double *);
    void (*pack_single)(const double *, ptrdiff_t, float *);
    void (*norms_double)(const double *, ptrdiff_t, ptrdiff_t, ptrdiff_t, const double *, double *);
    void (*norms_single)(const float *, ptrdiff_t, ptrdiff_t, ptrdiff_t, const float *, double *);
    double (*shorten)(const double *, ptrdiff_t, const double *, float *);
} Loops;

#endif
