/* Sorts one vector's lanes of a tile, by Batcher's bitonic network on blocks of SORT_ROWS rows, which are
 * held in registers. Every exchange puts the lesser value first, so absent blocks count as infinite.
 *
 * Included once for each type: T is a vector of ITEM, and t_(min) and so on are its operations. */

#define WITH_K(value, ...) { const int k = value; __VA_ARGS__ }
#define EIGHT(...) \
    WITH_K(0, __VA_ARGS__) WITH_K(1, __VA_ARGS__) WITH_K(2, __VA_ARGS__) WITH_K(3, __VA_ARGS__) \
    WITH_K(4, __VA_ARGS__) WITH_K(5, __VA_ARGS__) WITH_K(6, __VA_ARGS__) WITH_K(7, __VA_ARGS__)
#define ROW(block, k) (u + ((block) * SORT_ROWS + (k)) * LANES)
#define EXCHANGE(a, b) { T least = t_(min)(a, b); b = t_(max)(a, b); a = least; }
#define X(i, j) EXCHANGE(v[i], v[j])

/* Stores a block in order, given that it rises and then falls. */
ALWAYS_INLINE void NETWORK(finish)(ITEM *u, ptrdiff_t block, T *v) {
    X(0, 4) X(1, 5) X(2, 6) X(3, 7) X(0, 2) X(1, 3) X(4, 6) X(5, 7) X(0, 1) X(2, 3) X(4, 5) X(6, 7)
    EIGHT(t_(store)(ROW(block, k), v[k]);)
}

/* Exchanges each row of one block with the same row of a later one or, to begin a merge, with its mirror. */
ALWAYS_INLINE void NETWORK(cross)(ITEM *u, ptrdiff_t first, ptrdiff_t second, int mirror, int finish) {
    T v[8], w[8];
    EIGHT(
        int other = mirror ? 7 - k : k;
        v[k] = t_(load)(ROW(first, k)), w[other] = t_(load)(ROW(second, other));
        EXCHANGE(v[k], w[other])
        if (!finish) t_(store)(ROW(first, k), v[k]), t_(store)(ROW(second, other), w[other]);
    )
    if (finish) NETWORK(finish)(u, first, v), NETWORK(finish)(u, second, w);
}

static void NETWORK(sort)(ITEM *u, ptrdiff_t blocks) {
    T v[8];
    for (ptrdiff_t b = 0; b < blocks; b++) {
        EIGHT(v[k] = t_(load)(ROW(b, k));)
        X(0, 1) X(2, 3) X(4, 5) X(6, 7) X(0, 2) X(1, 3) X(4, 6) X(5, 7) X(1, 2) X(5, 6)
        X(0, 4) X(1, 5) X(2, 6) X(3, 7) X(2, 4) X(3, 5) X(1, 2) X(3, 4) X(5, 6)
        EIGHT(t_(store)(ROW(b, k), v[k]);)
    }
    for (ptrdiff_t b = 0; b + 1 < blocks; b += 2) NETWORK(cross)(u, b, b + 1, 1, 1);
    for (ptrdiff_t half = 2; half < blocks; half *= 2) {
        for (ptrdiff_t start = 0; start + half < blocks; start += 2 * half) {
            ptrdiff_t b, middle = start + half, stop = middle + half < blocks ? middle + half : blocks;
            for (b = middle; b < stop; b++) NETWORK(cross)(u, 2 * middle - 1 - b, b, 1, 0);
            for (ptrdiff_t apart = half / 2; apart > 1; apart /= 2)
                for (b = start + apart; b < stop; b = (b + 1) | apart) NETWORK(cross)(u, b - apart, b, 0, 0);
            for (b = start; b + 1 < stop; b += 2) NETWORK(cross)(u, b, b + 1, 0, 1);
            if (b < stop) {
                EIGHT(v[k] = t_(load)(ROW(b, k));)
                NETWORK(finish)(u, b, v);
            }
        }
    }
}

#undef X
#undef NETWORK
#undef ITEM
#undef T
#undef t_
