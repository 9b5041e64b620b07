/* The vector loops of wide designs, whose rows lie one after another, `ld` values apart. Each product
 * keeps a block of BLOCK_ROWS by 3 vectors in registers, so a load feeds several multiplications. */

#undef S
#undef s_load
#undef s_store
#undef s_set
#undef s_fma

/* S is a vector of 2 * WIDTH floats, where there are vectors. */
#if defined(SIMD_AVX512)
#define S __m512
#define s_load _mm512_loadu_ps
#define s_store _mm512_storeu_ps
#define s_set _mm512_set1_ps
#define s_fma _mm512_fmadd_ps
#elif defined(SIMD_AVX2)
#define S __m256
#define s_load _mm256_loadu_ps
#define s_store _mm256_storeu_ps
#define s_set _mm256_set1_ps
#define s_fma _mm256_fmadd_ps
#elif defined(SIMD_SSE2)
#define S __m128
#define s_load _mm_loadu_ps
#define s_store _mm_storeu_ps
#define s_set _mm_set1_ps
#define s_fma(a, b, c) _mm_add_ps(_mm_mul_ps(a, b), c)
#elif defined(SIMD_NEON)
#define S float32x4_t
#define s_load vld1q_f32
#define s_store vst1q_f32
#define s_set vdupq_n_f32
#define s_fma(a, b, c) vfmaq_f32(c, a, b)
#else
#define S float
#define s_load v_load
#define s_store v_store
#define s_set v_set
#define s_fma v_fma
#endif

#define EACH_IN_BLOCK(vectors) for (int m = 0; m < BLOCK_ROWS; m++) for (int v = 0; v < (vectors); v++)

/* sum[m][v] = the sum over k < depth of a[m * across + k * along] times vector v of row k of b */
#define BLOCK_PRODUCT(T, VT, op, a, across, along, b, ld, depth, vectors, sum)                      \
    EACH_IN_BLOCK(vectors) sum[m][v] = op##_set(0);                                                 \
    for (ptrdiff_t k = 0; k < (depth); k++) {                                                       \
        VT row[3];                                                                                  \
        for (int v = 0; v < (vectors); v++)                                                         \
            row[v] = op##_load((b) + k * (ld) + v * (ptrdiff_t)(sizeof(VT) / sizeof(T)));           \
        EACH_IN_BLOCK(vectors) sum[m][v] = op##_fma(op##_set((a)[m * (across) + k * (along)]), row[v], sum[m][v]); \
    }

ALWAYS_INLINE void NAME(add_block)(int vectors, const double *a, const double *b, ptrdiff_t ld, ptrdiff_t depth,
                                   ptrdiff_t rows, ptrdiff_t columns, double sign, double *out, ptrdiff_t q) {
    V sum[BLOCK_ROWS][3];
    EACH_IN_BLOCK(vectors) prefetch(out + m * q + v * WIDTH);
    BLOCK_PRODUCT(double, V, v, a, 1, ld, b, ld, depth, vectors, sum)
    if (rows >= BLOCK_ROWS && columns >= vectors * WIDTH) {
        EACH_IN_BLOCK(vectors) {
            double *place = out + m * q + v * WIDTH;
            v_store(place, v_fma(v_set(sign), sum[m][v], v_load(place)));
        }
        return;
    }
    double edge[BLOCK_ROWS][3 * WIDTH];
    EACH_IN_BLOCK(vectors) v_store(edge[m] + v * WIDTH, sum[m][v]);
    for (ptrdiff_t m = 0; m < LESSER(rows, BLOCK_ROWS); m++)
        for (ptrdiff_t j = 0; j < LESSER(columns, vectors * WIDTH); j++) out[m * q + j] += sign * edge[m][j];
}

static void NAME(add_products)(const Products *p) {
    enum { DEPTH = 128, REACH = 512 }; /* of x: a panel this deep stays in the first cache, this much in the second */
    for (ptrdiff_t k0 = p->first; k0 < p->stop; k0 += DEPTH)
        for (ptrdiff_t i0 = p->top; i0 < p->bottom; i0 += REACH)
            for (ptrdiff_t panel = p->left; panel < p->right; panel += 3 * WIDTH) {
                ptrdiff_t right = LESSER(panel + 3 * WIDTH, p->right), k = k0, ld = p->ld;
                if (p->lower && k < panel - panel % ROW_BLOCK) k = panel - panel % ROW_BLOCK;
                ptrdiff_t depth = LESSER(k0 + DEPTH, p->stop) - k;
                for (ptrdiff_t i = i0; depth > 0 && i < LESSER(i0 + REACH, p->bottom); i += BLOCK_ROWS) {
                    ptrdiff_t j = p->lower || i < panel ? panel : i;
                    if (j >= right) break;
#define ADD_BLOCK(vectors) NAME(add_block)(vectors, p->x + k * ld + i, p->x + k * ld + j, ld, depth, p->bottom - i, \
                                           right - j, p->sign, p->out + i * p->q + j, p->q)
                    if (right - j > 2 * WIDTH) ADD_BLOCK(3);
                    else if (right - j > WIDTH) ADD_BLOCK(2);
                    else ADD_BLOCK(1);
                }
            }
}

/* The factor's rows are packed in panels of 3 vectors, from the last; a panel ends with its longest row. */
#define TRIANGLE_LOOPS(suffix, T, VT, op)                                                                      \
    static void NAME(pack_##suffix)(const double *factor, ptrdiff_t q, T *out) {                               \
        enum { PANEL = 3 * sizeof(VT) / sizeof(T) };                                                           \
        for (ptrdiff_t stop = q; stop > 0; stop -= PANEL)                                                      \
            for (ptrdiff_t k = 0; k < stop; k++, out += PANEL) {                                               \
                ptrdiff_t used = LESSER(stop - k, PANEL);                                                      \
                for (ptrdiff_t j = 0; j < used; j++) out[j] = (T)factor[(stop - 1 - j) * q + k];               \
                for (ptrdiff_t j = used; j < PANEL; j++) out[j] = 0;                                           \
            }                                                                                                  \
    }                                                                                                          \
    ALWAYS_INLINE void NAME(add_squares_##suffix)(int vectors, const T *rows, ptrdiff_t ld, const T *panel,    \
                                                  ptrdiff_t depth, VT *squares) {                              \
        VT sum[BLOCK_ROWS][3];                                                                                 \
        BLOCK_PRODUCT(T, VT, op, rows, ld, 1, panel, 3 * sizeof(VT) / sizeof(T), depth, vectors, sum)          \
        EACH_IN_BLOCK(vectors) squares[m] = op##_fma(sum[m][v], sum[m][v], squares[m]);                        \
    }                                                                                                          \
    static void NAME(norms_##suffix)(const T *rows, ptrdiff_t n, ptrdiff_t ld, ptrdiff_t q, const T *packed,   \
                                     double *out) {                                                            \
        enum { EACH = sizeof(VT) / sizeof(T) };                                                                \
        VT squares[PANEL_HEIGHT];                                                                              \
        for (ptrdiff_t i = 0; i < PANEL_HEIGHT; i++) squares[i] = op##_set(0);                                 \
        for (ptrdiff_t stop = q; stop > 0; packed += stop * 3 * EACH, stop -= 3 * EACH)                        \
            for (ptrdiff_t i = 0; i < n; i += BLOCK_ROWS) {                                                    \
                if (stop > EACH) NAME(add_squares_##suffix)(3, rows + i * ld, ld, packed, stop, squares + i);  \
                else NAME(add_squares_##suffix)(1, rows + i * ld, ld, packed, stop, squares + i);              \
            }                                                                                                  \
        for (ptrdiff_t i = 0; i < n; i++) {                                                                    \
            T lanes[EACH];                                                                                     \
            op##_store(lanes, squares[i]);                                                                     \
            out[i] = 0;                                                                                        \
            for (int lane = 0; lane < EACH; lane++) out[i] += lanes[lane];                                     \
        }                                                                                                      \
    }

TRIANGLE_LOOPS(double, double, V, v)
TRIANGLE_LOOPS(single, float, S, s)

static double NAME(dot)(const double *a, const double *b, ptrdiff_t n) {
    V sum[4];
    ptrdiff_t i = 0;
    FOUR(sum[k] = v_set(0.0);)
    for (; i + 4 * WIDTH <= n; i += 4 * WIDTH) {
        FOUR(sum[k] = v_fma(v_load(a + i + k * WIDTH), v_load(b + i + k * WIDTH), sum[k]);)
    }
    for (; i + WIDTH <= n; i += WIDTH) sum[0] = v_fma(v_load(a + i), v_load(b + i), sum[0]);
    double total = NAME(total)(v_add(v_add(sum[0], sum[1]), v_add(sum[2], sum[3])));
    for (; i < n; i++) total += a[i] * b[i];
    return total;
}

static void NAME(add_scaled)(double *out, const double *x, ptrdiff_t n, double factor) {
    ptrdiff_t i = 0;
    for (; i + WIDTH <= n; i += WIDTH) v_store(out + i, v_fma(v_set(factor), v_load(x + i), v_load(out + i)));
    for (; i < n; i++) out[i] += factor * x[i];
}

static double NAME(shorten)(const double *x, ptrdiff_t n, const double *weights, float *out) {
    V sum = v_set(0.0);
    for (ptrdiff_t i = 0; i < n; i++) out[i] = (float)x[i];
    for (ptrdiff_t i = 0; i < n; i += WIDTH) sum = v_fma(v_mul(v_load(x + i), v_load(x + i)), v_load(weights + i), sum);
    return NAME(total)(sum);
}

ALWAYS_INLINE V NAME(row_vector)(int single, const RowUnits *u, const char *row, ptrdiff_t j) {
    V x = single ? v_load_single((const float *)row + j) : v_load((const double *)row + j);
    return NAME(standardized)(x, v_load(u->centre + j), v_load(u->scale + j));
}

ALWAYS_INLINE double NAME(row_value)(int single, const RowUnits *u, const char *row, ptrdiff_t j) {
    double z = ((single ? ((const float *)row)[j] : ((const double *)row)[j]) - u->centre[j]) * u->scale[j];
    return z > -FARTHEST ? LESSER(z, FARTHEST) : -FARTHEST;
}

#define EITHER_TYPE(function, ...) \
    if (units->single) NAME(function)(1, *units, __VA_ARGS__); else NAME(function)(0, *units, __VA_ARGS__);

ALWAYS_INLINE void NAME(standardize_case)(int single, RowUnits u, const char *row, const char *later, double weight,
                                          double *out) {
    ptrdiff_t j = 0;
    for (; j + WIDTH <= u.n; j += WIDTH) {
        prefetch(later + j * (single ? sizeof(float) : sizeof(double)));
        v_store(out + j, v_mul(v_set(weight), NAME(row_vector)(single, &u, row, j)));
    }
    for (; j < u.n; j++) out[j] = weight * NAME(row_value)(single, &u, row, j);
}

static void NAME(standardize_row)(const RowUnits *units, const char *row, const char *later, double weight,
                                  double *out) {
    EITHER_TYPE(standardize_case, row, later, weight, out)
}

ALWAYS_INLINE void NAME(dots_case)(int single, RowUnits u, const char *const *rows, const double *coef, double *out) {
    V sum[4];
    ptrdiff_t j = 0;
    FOUR(sum[k] = v_set(0.0);)
    for (; j + WIDTH <= u.n; j += WIDTH) {
        FOUR(V z = NAME(row_vector)(single, &u, rows[k], j);
             prefetch(rows[4 + k] + j * (single ? sizeof(float) : sizeof(double)));
             sum[k] = v_fma(z, coef ? v_load(coef + j) : z, sum[k]);)
    }
    FOUR(out[k] = NAME(total)(sum[k]);)
    for (; j < u.n; j++) { FOUR(double z = NAME(row_value)(single, &u, rows[k], j); out[k] += z * (coef ? coef[j] : z);) }
}

static void NAME(dot_rows)(const RowUnits *units, const char *const *rows, const double *coef, double *out) {
    EITHER_TYPE(dots_case, rows, coef, out)
}

ALWAYS_INLINE void NAME(add_case)(int single, RowUnits u, const char *const *rows, const double *factors, double *out) {
    const char *row[8];
    double factor[4];
    ptrdiff_t j = 0;
    FOUR(row[k] = rows[k]; row[4 + k] = rows[4 + k]; factor[k] = factors[k];) /* which the stores cannot change */
    for (; j + WIDTH <= u.n; j += WIDTH) {
        V sum = v_load(out + j);
        FOUR(prefetch(row[4 + k] + j * (single ? sizeof(float) : sizeof(double)));
             sum = v_fma(v_set(factor[k]), NAME(row_vector)(single, &u, row[k], j), sum);)
        v_store(out + j, sum);
    }
    for (; j < u.n; j++) { FOUR(out[j] += factor[k] * NAME(row_value)(single, &u, row[k], j);) }
}

static void NAME(add_rows)(const RowUnits *units, const char *const *rows, const double *factors, double *out) {
    EITHER_TYPE(add_case, rows, factors, out)
}
