/* The vector loops of the regressions. A tile holds `rows` values of each of its columns, one column
 * after another; `rows` is a multiple of ROW_GROUP, and the padding is zero. */

#define FOUR(statement) { const int k = 0; statement } { const int k = 1; statement } \
                        { const int k = 2; statement } { const int k = 3; statement }
#define LESSER(a, b) ((a) < (b) ? (a) : (b))

/* Sums of products are kept in blocks of registers: up to 3 * BLOCK_ROWS of them. */
#undef BLOCK_ROWS
#if defined(SIMD_AVX512) || defined(SIMD_NEON)
#define BLOCK_ROWS 8
#else
#define BLOCK_ROWS 4
#endif
#define HALF_BLOCK (BLOCK_ROWS / 2)

/* out[i] = the total of sum[i]. n is a multiple of WIDTH. */
ALWAYS_INLINE void NAME(totals)(V *sum, int n, double *out) {
    for (int i = 0; i < n; i += WIDTH) {
        v_transpose((sum + i));
        for (int half = WIDTH / 2; half; half /= 2)
            for (int k = 0; k < half; k++) sum[i + k] = v_add(sum[i + k], sum[i + k + half]);
        v_store(out + i, sum[i]);
    }
}

/* out += tile.T @ (w * y) */
ALWAYS_INLINE void NAME(add_moment)(const double *tile, ptrdiff_t rows, ptrdiff_t columns, const double *w,
                                    const double *y, double *out) {
    for (ptrdiff_t j = 0; j < columns; j += 8) {
        V sum[8];
        double total[8];
        for (int k = 0; k < 8; k++) sum[k] = v_set(0.0);
        for (ptrdiff_t i = 0; i < rows; i += WIDTH) {
            V t = v_mul(v_load(w + i), v_load(y + i));
            for (int k = 0; k < 8; k++) sum[k] = v_fma(t, v_load(tile + LESSER(j + k, columns - 1) * rows + i), sum[k]);
        }
        NAME(totals)(sum, 8, total);
        for (int k = 0; k < LESSER(8, columns - j); k++) out[j + k] += total[k];
    }
}

/* y counts as one more column, if the last block has room. A block that reaches past the last column repeats it. */
static void NAME(add_gram)(const double *tile, ptrdiff_t rows, ptrdiff_t columns, const double *w,
                           const double *y, double *gram, double *moment) {
    ptrdiff_t all = columns + (gram && y && columns % HALF_BLOCK);
    if (y && all == columns) NAME(add_moment)(tile, rows, columns, w, y, moment);
    for (ptrdiff_t top = 0; gram && columns && top < all; top += HALF_BLOCK) {
        V t[TILE_HEIGHT / WIDTH][HALF_BLOCK];
        for (int m = 0; m < HALF_BLOCK; m++) {
            const double *column = top + m < columns ? tile + (top + m) * rows : y ? y : tile;
            for (ptrdiff_t i = 0; i < rows; i += WIDTH) t[i / WIDTH][m] = v_mul(v_load(w + i), v_load(column + i));
        }
        for (ptrdiff_t j = 0; j < LESSER(top + HALF_BLOCK, columns); j += 4) {
            V sum[HALF_BLOCK * 4];
            double total[HALF_BLOCK * 4];
            for (int k = 0; k < HALF_BLOCK * 4; k++) sum[k] = v_set(0.0);
            for (ptrdiff_t i = 0; i < rows; i += WIDTH) {
                FOUR(V x = v_load(tile + LESSER(j + k, columns - 1) * rows + i);
                     for (int m = 0; m < HALF_BLOCK; m++) sum[m * 4 + k] = v_fma(t[i / WIDTH][m], x, sum[m * 4 + k]);)
            }
            NAME(totals)(sum, HALF_BLOCK * 4, total);
            for (int m = 0; m < LESSER(HALF_BLOCK, all - top); m++) {
                double *out = (top + m < columns ? gram + (top + m) * columns : moment) + j;
                if (j + 4 <= columns) { FOUR(out[k] += total[m * 4 + k];) }
                else for (int k = 0; k < columns - j; k++) out[k] += total[m * 4 + k];
            }
        }
    }
}

/* sum[m] = the first `columns` columns times the coefficients at coef + m * step, on 4 * WIDTH rows */
ALWAYS_INLINE void NAME(combine)(int count, const double *tile, ptrdiff_t rows, ptrdiff_t columns, const double *coef,
                                 ptrdiff_t step, V sum[][4]) {
    for (int m = 0; m < count; m++) { FOUR(sum[m][k] = v_set(0.0);) }
    for (ptrdiff_t j = 0; j < columns; j++) {
        V x[4];
        FOUR(x[k] = v_load(tile + j * rows + k * WIDTH);)
        for (int m = 0; m < count; m++) { FOUR(sum[m][k] = v_fma(v_set(coef[m * step + j]), x[k], sum[m][k]);) }
    }
}

static void NAME(multiply)(const double *tile, ptrdiff_t rows, ptrdiff_t columns, const double *coef,
                           double *out) {
    for (ptrdiff_t i = 0; i < rows; i += 4 * WIDTH) {
        V sum[1][4];
        NAME(combine)(1, tile + i, rows, columns, coef, 0, sum);
        FOUR(v_store(out + i + k * WIDTH, sum[0][k]);)
    }
}

static void NAME(square_norms)(const double *tile, ptrdiff_t rows, ptrdiff_t columns, const double *factor,
                               double *out) {
    for (ptrdiff_t i = 0; i < rows; i += 4 * WIDTH) {
        V z[HALF_BLOCK][4], sum[4];
        ptrdiff_t j = 0;
        FOUR(sum[k] = v_set(0.0);)
        for (; j < (factor ? columns % HALF_BLOCK : columns); j++) {
            if (factor) NAME(combine)(1, tile + i, rows, j + 1, factor + j * columns, 0, z);
            else { FOUR(z[0][k] = v_load(tile + j * rows + i + k * WIDTH);) }
            FOUR(sum[k] = v_fma(z[0][k], z[0][k], sum[k]);)
        }
        for (; j < columns; j += HALF_BLOCK) {
            NAME(combine)(HALF_BLOCK, tile + i, rows, j + HALF_BLOCK, factor + j * columns, columns, z);
            for (int m = 0; m < HALF_BLOCK; m++) { FOUR(sum[k] = v_fma(z[m][k], z[m][k], sum[k]);) }
        }
        FOUR(v_store(out + i + k * WIDTH, sum[k]);)
    }
}

static void NAME(copy)(const double *x, ptrdiff_t n, ptrdiff_t size, double *out) {
    for (ptrdiff_t i = n - n % WIDTH; size > n && i < size; i += WIDTH) v_store(out + i, v_set(0.0));
    for (ptrdiff_t i = 0; i < n && n >= WIDTH; i += WIDTH)
        v_store(out + LESSER(i, n - WIDTH), v_load(x + LESSER(i, n - WIDTH)));
    for (int i = 0; i < WIDTH && n < WIDTH; i++) if (i < n) out[i] = x[i];
}

ALWAYS_INLINE V NAME(standardized)(V x, V centre, V scale) {
    return v_min(v_max(v_mul(v_sub(x, centre), scale), v_set(-FARTHEST)), v_set(FARTHEST));
}

static void NAME(standardize)(const double *x, ptrdiff_t n, ptrdiff_t columns, ptrdiff_t step, const double *centre,
                              const double *scale, double *tile) {
    ptrdiff_t rows = (n + ROW_GROUP - 1) / ROW_GROUP * ROW_GROUP;
    for (ptrdiff_t j = 0; j < columns; j++, x += step, tile += rows) {
        V c = v_set(centre[j]), s = v_set(scale[j]);
        ptrdiff_t i = 0;
        for (; scale[j] != 0 && i + WIDTH <= n; i += WIDTH) v_store(tile + i, NAME(standardized)(v_load(x + i), c, s));
        if (scale[j] != 0 && i < n) {
            double rest[WIDTH];
            for (int k = 0; k < WIDTH; k++) rest[k] = i + k < n ? x[i + k] : centre[j];
            v_store(tile + i, NAME(standardized)(v_load(rest), c, s));
            i += WIDTH;
        }
        for (; i < rows; i += WIDTH) v_store(tile + i, v_set(0.0));
    }
}

#include "panel_loops.h"
