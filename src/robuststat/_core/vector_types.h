/* What the vector loops exchange with Cython. vector.pxd says what each loop does. */
#ifndef ROBUSTSTAT_VECTOR_TYPES_H
#define ROBUSTSTAT_VECTOR_TYPES_H

#include <stddef.h>
#include <stdint.h>

#define LANES 16 /* slices in a tile */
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
#else
#define prefetch(address) ((void)0)
#define ALWAYS_INLINE static __forceinline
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
    int64_t count, low, high, up_to_lower, from_upper, under_centre, over_centre;
    double first, second;
} Tally;

typedef struct {
    double limit, tie, usual_after[4];
    double count[LANES], depth[LANES], usual[LANES], middle[LANES], lower[LANES], upper[LANES];
} Screen;

typedef struct {
    void (*transpose)(const char *, ptrdiff_t, ptrdiff_t, ptrdiff_t, double *, ptrdiff_t);
    void (*screen_tile)(const double *, ptrdiff_t, Screen *);
    void (*sort_tile)(const double *, ptrdiff_t, const int32_t *, ptrdiff_t, double *, int64_t *);
    void (*tile_sums)(const double *, const double *, ptrdiff_t, const Window *, int, Sums *);
    void (*add_sums)(const double *, const double *, ptrdiff_t, ptrdiff_t, const Window *, int, Sums *);
    void (*pack_tails)(const double *, ptrdiff_t, const Window *, double, double *, double *, Tally *);
    ptrdiff_t (*pack_between)(const double *, ptrdiff_t, double, double, double *, Tally *);
    ptrdiff_t (*pack_present)(const double *, ptrdiff_t, double *);
    void (*partition)(const double *, ptrdiff_t, double, double *, double *, ptrdiff_t *);
    void (*cells)(const double *, ptrdiff_t, double, double, double, int *);
    void (*add_gram)(const double *, ptrdiff_t, ptrdiff_t, const double *, const double *, double *, double *);
    void (*multiply)(const double *, ptrdiff_t, ptrdiff_t, const double *, double *);
    void (*square_norms)(const double *, ptrdiff_t, ptrdiff_t, const double *, double *);
    void (*standardize)(const double *, ptrdiff_t, ptrdiff_t, ptrdiff_t, const double *, const double *, double *);
    void (*standardize_row)(const RowUnits *, const char *, double, double *);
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
