/* The vector loops that copy an input into float64. Its values have `size` bytes: float64, float32 or uint16. */

ALWAYS_INLINE V NAME(load_input)(const char *data, int size) {
    return size == 8 ? v_load((const double *)data) : size == 4 ? v_load_single((const float *)data)
                                                                : v_load_short((const uint16_t *)data);
}

#define INPUT(data, size) \
    (size == 8 ? *(const double *)(data) : size == 4 ? *(const float *)(data) : *(const uint16_t *)(data))
#define EACH_INPUT(loop, size, ...) \
    if (size == 8) loop(8, __VA_ARGS__); else if (size == 4) loop(4, __VA_ARGS__); else loop(2, __VA_ARGS__);

ALWAYS_INLINE void NAME(widen_case)(int size, const char *data, ptrdiff_t runs, ptrdiff_t stride, ptrdiff_t n,
                                    double *out, ptrdiff_t step, ptrdiff_t ahead) {
    for (; runs > 0; runs--, data += stride, out += step) {
        ptrdiff_t i = 0;
        for (; i + WIDTH <= n; i += WIDTH) {
            prefetch(data + i * size + ahead);
            v_store(out + i, NAME(load_input)(data + i * size, size));
        }
        if (i < n && i) v_store(out + n - WIDTH, NAME(load_input)(data + (n - WIDTH) * size, size));
        else for (; i < n; i++) out[i] = INPUT(data + i * size, size);
    }
}

static void NAME(widen)(const char *data, int size, ptrdiff_t runs, ptrdiff_t stride, ptrdiff_t n, double *out,
                        ptrdiff_t step, ptrdiff_t ahead) {
    EACH_INPUT(NAME(widen_case), size, data, runs, stride, n, out, step, ahead)
}

ALWAYS_INLINE void NAME(transpose_case)(int size, const char *data, ptrdiff_t runs, ptrdiff_t stride, ptrdiff_t n,
                                        double *out, ptrdiff_t step) {
    /* A square may reach past a short run, as long as it stays within the runs that follow. */
    ptrdiff_t run = 0, spare = n >= WIDTH ? 0 : stride >= n * size ? (WIDTH - 1) / n : runs;
    for (; run + WIDTH + spare <= runs; run += WIDTH) {
        for (ptrdiff_t next = 0; next < n; next += WIDTH) {
            ptrdiff_t i = next + WIDTH <= n || spare ? next : n - WIDTH; /* the last square overlaps the one before */
            V v[WIDTH];
            for (int k = 0; k < WIDTH; k++) {
                const char *place = data + (run + k) * stride + i * size;
                v[k] = NAME(load_input)(place, size);
                prefetch(place + LANES * stride);
            }
            v_transpose(v);
            for (int k = 0; k < WIDTH; k++) if (k < n) v_store(out + (i + k) * step + run, v[k]);
        }
    }
    for (; run < runs; run++)
        for (ptrdiff_t i = 0; i < n; i++) out[i * step + run] = INPUT(data + run * stride + i * size, size);
}

static void NAME(transpose_input)(const char *data, int size, ptrdiff_t runs, ptrdiff_t stride, ptrdiff_t n,
                                  double *out, ptrdiff_t step) {
    EACH_INPUT(NAME(transpose_case), size, data, runs, stride, n, out, step)
}
