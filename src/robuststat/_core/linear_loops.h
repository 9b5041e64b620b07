/* The vector loops of the regressions. A tile holds `rows` values of each of its columns, one column
 * after another; `rows` is a multiple of ROW_GROUP, and the padding is zero. */

#define FOUR(statement) { const int k = 0; statement } { const int k = 1; statement } \
                        { const int k = 2; statement } { const int k = 3; statement }

/* out[j] += tile[:, j] @ t, for j < columns */
ALWAYS_INLINE void NAME(add_dots)(const double *tile, ptrdiff_t rows, ptrdiff_t columns, const double *t,
                                  double *out) {
    ptrdiff_t j = 0;
    for (; j + 4 <= columns; j += 4) {
        V sum[4];
        FOUR(sum[k] = v_set(0.0);)
        for (ptrdiff_t i = 0; i < rows; i += WIDTH) {
            V v = v_load(t + i);
            FOUR(sum[k] = v_add(sum[k], v_mul(v, v_load(tile + (j + k) * rows + i)));)
        }
        FOUR(out[j + k] += NAME(total)(sum[k]);)
    }
    for (; j < columns; j++) {
        V sum[4];
        FOUR(sum[k] = v_set(0.0);)
        for (ptrdiff_t i = 0; i < rows; i += 4 * WIDTH) {
            FOUR(sum[k] = v_add(sum[k], v_mul(v_load(t + i + k * WIDTH), v_load(tile + j * rows + i + k * WIDTH)));)
        }
        out[j] += NAME(total)(v_add(v_add(sum[0], sum[1]), v_add(sum[2], sum[3])));
    }
}

static void NAME(add_gram)(const double *tile, ptrdiff_t rows, ptrdiff_t columns, const double *w,
                           const double *y, double *gram, double *moment) {
    double t[TILE_HEIGHT];
    for (ptrdiff_t j = gram ? 0 : columns; j < columns + (y != NULL); j++) {
        const double *column = j < columns ? tile + j * rows : y;
        for (ptrdiff_t i = 0; i < rows; i += WIDTH) v_store(t + i, v_mul(v_load(w + i), v_load(column + i)));
        NAME(add_dots)(tile, rows, j < columns ? j + 1 : columns, t, j < columns ? gram + j * columns : moment);
    }
}

/* sum = the first `columns` columns times coef, on 4 * WIDTH rows */
ALWAYS_INLINE void NAME(combine)(const double *tile, ptrdiff_t rows, ptrdiff_t columns, const double *coef, V *sum) {
    FOUR(sum[k] = v_set(0.0);)
    for (ptrdiff_t j = 0; j < columns; j++) {
        V c = v_set(coef[j]);
        FOUR(sum[k] = v_add(sum[k], v_mul(c, v_load(tile + j * rows + k * WIDTH)));)
    }
}

static void NAME(multiply)(const double *tile, ptrdiff_t rows, ptrdiff_t columns, const double *coef,
                           double *out) {
    for (ptrdiff_t i = 0; i < rows; i += 4 * WIDTH) {
        V sum[4];
        NAME(combine)(tile + i, rows, columns, coef, sum);
        FOUR(v_store(out + i + k * WIDTH, sum[k]);)
    }
}

static void NAME(square_norms)(const double *tile, ptrdiff_t rows, ptrdiff_t columns, const double *factor,
                               double *out) {
    for (ptrdiff_t i = 0; i < rows; i += 4 * WIDTH) {
        V z[4], sum[4];
        FOUR(sum[k] = v_set(0.0);)
        for (ptrdiff_t j = 0; j < columns; j++) {
            if (factor) NAME(combine)(tile + i, rows, j + 1, factor + j * columns, z);
            else { FOUR(z[k] = v_load(tile + j * rows + i + k * WIDTH);) }
            FOUR(sum[k] = v_add(sum[k], v_mul(z[k], z[k]));)
        }
        FOUR(v_store(out + i + k * WIDTH, sum[k]);)
    }
}

static void NAME(standardize)(double *x, ptrdiff_t n, double centre, double scale) {
    for (ptrdiff_t i = 0; i < n; i += WIDTH) {
        V z = v_mul(v_sub(v_load(x + i), v_set(centre)), v_set(scale));
        v_store(x + i, v_min(v_max(z, v_set(-FARTHEST)), v_set(FARTHEST)));
    }
}

static void NAME(standardize_row)(double *x, ptrdiff_t n, const double *centre, const double *scale, double weight) {
    for (ptrdiff_t j = 0; j < n; j++) {
        double z = (x[j] - centre[j]) * scale[j];
        z = z > -FARTHEST ? z : -FARTHEST;
        x[j] = weight * (z < FARTHEST ? z : FARTHEST);
    }
}
