/* One vocabulary of vector operations on doubles, spelled for each instruction set.
 *
 * Included once for each copy of the loops. V is a vector of WIDTH doubles, M the result of a
 * comparison, and C a vector of counters. Comparisons with NaN are false. v_min and v_max give
 * their second argument if the first is NaN. v_pack stores the selected lanes
 * side by side and returns how many there are; it may write up to WIDTH values. v_transpose
 * turns an array of WIDTH vectors in place. v_fma(a, b, c) is a * b + c, with one rounding where the
 * processor can. v_bits has one bit for each lane. v_lookup reads a table at a vector of whole numbers.
 * v_fold combines the lanes of a variable, which it overwrites, with one of the operations.
 * F is a vector of 2 * WIDTH floats, where the platform has one; f_narrow makes it from two of doubles.
 */
#undef WIDTH
#undef V
#undef M
#undef C
#undef v_load
#undef v_load_single
#undef v_load_short
#undef v_lookup
#undef v_store
#undef v_set
#undef v_add
#undef v_sub
#undef v_mul
#undef v_fma
#undef v_div
#undef v_sqrt
#undef v_min
#undef v_max
#undef v_abs
#undef v_lt
#undef v_le
#undef v_eq
#undef v_differ
#undef v_both
#undef v_either
#undef v_bits
#undef v_keep
#undef v_choose
#undef v_fold
#undef v_pack
#undef v_transpose
#undef c_zero
#undef c_add
#undef c_store
#undef c_as_v
#undef v_as_c
#undef F
#undef f_load
#undef f_store
#undef f_min
#undef f_max
#undef f_narrow

#define WHOLE 4503599627370496.0 /* 2^52: adding it leaves a whole number in a double's low bits */

#if defined(SIMD_AVX512)

static inline int pack_avx512(double *out, __m512d v, __mmask8 mask) {
    _mm512_storeu_pd(out, _mm512_mask_compress_pd(v, mask, v));
    return _mm_popcnt_u32(mask);
}

ALWAYS_INLINE void turn_avx512(__m512d *v) {
    __m512d a[8], b[8];
    for (int i = 0; i < 8; i += 2) {
        a[i] = _mm512_unpacklo_pd(v[i], v[i + 1]);
        a[i + 1] = _mm512_unpackhi_pd(v[i], v[i + 1]);
    }
    for (int i = 0; i < 4; i++) {
        int j = i + (i & 2);
        b[j] = _mm512_shuffle_f64x2(a[j], a[j + 2], 0x88);
        b[j + 2] = _mm512_shuffle_f64x2(a[j], a[j + 2], 0xdd);
    }
    for (int i = 0; i < 4; i++) {
        v[i] = _mm512_shuffle_f64x2(b[i], b[i + 4], 0x88);
        v[i + 4] = _mm512_shuffle_f64x2(b[i], b[i + 4], 0xdd);
    }
}

#define WIDTH 8
#define V __m512d
#define M __mmask8
#define C __m512i
#define v_load _mm512_loadu_pd
#define v_load_single(p) _mm512_cvtps_pd(_mm256_loadu_ps(p))
#define v_load_short(p) _mm512_cvtepi32_pd(_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(p))))
#define F __m512
#define f_load _mm512_loadu_ps
#define f_store _mm512_storeu_ps
#define f_min _mm512_min_ps
#define f_max _mm512_max_ps
#define f_narrow(a, b) _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(a)), _mm512_cvtpd_ps(b), 1)
#define v_lookup(p, a) _mm512_i32gather_pd(_mm512_cvttpd_epi32(a), p, 8)
#define v_store _mm512_storeu_pd
#define v_set _mm512_set1_pd
#define v_add _mm512_add_pd
#define v_sub _mm512_sub_pd
#define v_mul _mm512_mul_pd
#define v_fma _mm512_fmadd_pd
#define v_div _mm512_div_pd
#define v_sqrt _mm512_sqrt_pd
#define v_min _mm512_min_pd
#define v_max _mm512_max_pd
#define v_abs _mm512_abs_pd
#define v_lt(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ)
#define v_le(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ)
#define v_eq(a, b) _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ)
#define v_differ(a, b) _mm512_cmp_pd_mask(a, b, _CMP_NEQ_OQ)
#define v_both _kand_mask8
#define v_either _kor_mask8
#define v_bits(m) ((int)(m))
#define v_keep _mm512_maskz_mov_pd
#define v_choose(m, a, b) _mm512_mask_blend_pd(m, b, a)
#define v_fold(f, v) (v = f(v, _mm512_shuffle_f64x2(v, v, 0x4e)), v = f(v, _mm512_permutex_pd(v, 0x4e)), \
                      _mm512_cvtsd_f64(f(v, _mm512_permute_pd(v, 0x55))))
#define v_pack pack_avx512
#define v_transpose turn_avx512
#define c_zero _mm512_setzero_si512
#define c_add(c, m) _mm512_mask_sub_epi64(c, m, c, _mm512_set1_epi64(-1))
#define c_store(p, c) _mm512_storeu_si512(p, c)
#define c_as_v _mm512_cvtepi64_pd
#define v_as_c _mm512_cvttpd_epi64

#elif defined(SIMD_AVX2)

static const int32_t pack_order[16][8] = {
    {0}, {0, 1}, {2, 3}, {0, 1, 2, 3}, {4, 5}, {0, 1, 4, 5}, {2, 3, 4, 5}, {0, 1, 2, 3, 4, 5},
    {6, 7}, {0, 1, 6, 7}, {2, 3, 6, 7}, {0, 1, 2, 3, 6, 7}, {4, 5, 6, 7}, {0, 1, 4, 5, 6, 7},
    {2, 3, 4, 5, 6, 7}, {0, 1, 2, 3, 4, 5, 6, 7}};

static inline int pack_avx2(double *out, __m256d v, __m256d mask) {
    int bits = _mm256_movemask_pd(mask);
    __m256i order = _mm256_loadu_si256((const __m256i *)pack_order[bits]);
    _mm256_storeu_ps((float *)out, _mm256_permutevar8x32_ps(_mm256_castpd_ps(v), order));
    return _mm_popcnt_u32(bits);
}

static inline void turn_avx2(__m256d *v) {
    __m256d a = _mm256_unpacklo_pd(v[0], v[1]), b = _mm256_unpackhi_pd(v[0], v[1]);
    __m256d c = _mm256_unpacklo_pd(v[2], v[3]), d = _mm256_unpackhi_pd(v[2], v[3]);
    v[0] = _mm256_permute2f128_pd(a, c, 0x20);
    v[1] = _mm256_permute2f128_pd(b, d, 0x20);
    v[2] = _mm256_permute2f128_pd(a, c, 0x31);
    v[3] = _mm256_permute2f128_pd(b, d, 0x31);
}

#define WIDTH 4
#define V __m256d
#define M __m256d
#define C __m256i
#define v_load _mm256_loadu_pd
#define v_load_single(p) _mm256_cvtps_pd(_mm_loadu_ps(p))
#define v_load_short(p) _mm256_cvtepi32_pd(_mm_cvtepu16_epi32(_mm_loadl_epi64((const __m128i *)(p))))
#define F __m256
#define f_load _mm256_loadu_ps
#define f_store _mm256_storeu_ps
#define f_min _mm256_min_ps
#define f_max _mm256_max_ps
#define f_narrow(a, b) _mm256_insertf128_ps(_mm256_castps128_ps256(_mm256_cvtpd_ps(a)), _mm256_cvtpd_ps(b), 1)
#define v_lookup(p, a) _mm256_i32gather_pd(p, _mm256_cvttpd_epi32(a), 8)
#define v_store _mm256_storeu_pd
#define v_set _mm256_set1_pd
#define v_add _mm256_add_pd
#define v_sub _mm256_sub_pd
#define v_mul _mm256_mul_pd
#define v_fma _mm256_fmadd_pd
#define v_div _mm256_div_pd
#define v_sqrt _mm256_sqrt_pd
#define v_min _mm256_min_pd
#define v_max _mm256_max_pd
#define v_abs(a) _mm256_andnot_pd(v_set(-0.0), a)
#define v_lt(a, b) _mm256_cmp_pd(a, b, _CMP_LT_OQ)
#define v_le(a, b) _mm256_cmp_pd(a, b, _CMP_LE_OQ)
#define v_eq(a, b) _mm256_cmp_pd(a, b, _CMP_EQ_OQ)
#define v_differ(a, b) _mm256_cmp_pd(a, b, _CMP_NEQ_OQ)
#define v_both _mm256_and_pd
#define v_either _mm256_or_pd
#define v_bits _mm256_movemask_pd
#define v_keep _mm256_and_pd
#define v_choose(m, a, b) _mm256_blendv_pd(b, a, m)
#define v_fold(f, v) (v = f(v, _mm256_permute2f128_pd(v, v, 1)), _mm256_cvtsd_f64(f(v, _mm256_permute_pd(v, 5))))
#define v_pack pack_avx2
#define v_transpose turn_avx2
#define c_zero _mm256_setzero_si256
#define c_add(c, m) _mm256_sub_epi64(c, _mm256_castpd_si256(m))
#define c_store(p, c) _mm256_storeu_si256((__m256i *)(p), c)
#define c_as_v(c) v_sub(_mm256_or_pd(_mm256_castsi256_pd(c), v_set(WHOLE)), v_set(WHOLE))
#define v_as_c(a) _mm256_castpd_si256(_mm256_xor_pd(v_add(a, v_set(WHOLE)), v_set(WHOLE)))

#elif defined(SIMD_SSE2)

static inline int pack_sse2(double *out, __m128d v, __m128d mask) {
    int bits = _mm_movemask_pd(mask);
    _mm_storel_pd(out, v);
    _mm_storeh_pd(out + (bits & 1), v);
    return (bits & 1) + (bits >> 1);
}

#define WIDTH 2
#define V __m128d
#define M __m128d
#define C __m128i
#define v_load _mm_loadu_pd
#define v_load_single(p) _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadl_epi64((const __m128i *)(p))))
#define v_load_short(p) _mm_set_pd((p)[1], (p)[0])
#define F __m128
#define f_load _mm_loadu_ps
#define f_store _mm_storeu_ps
#define f_min _mm_min_ps
#define f_max _mm_max_ps
#define f_narrow(a, b) _mm_movelh_ps(_mm_cvtpd_ps(a), _mm_cvtpd_ps(b))
#define v_lookup(p, a) _mm_set_pd((p)[_mm_cvttsd_si32(_mm_unpackhi_pd(a, a))], (p)[_mm_cvttsd_si32(a)])
#define v_store _mm_storeu_pd
#define v_set _mm_set1_pd
#define v_add _mm_add_pd
#define v_sub _mm_sub_pd
#define v_mul _mm_mul_pd
#define v_fma(a, b, c) v_add(v_mul(a, b), c)
#define v_div _mm_div_pd
#define v_sqrt _mm_sqrt_pd
#define v_min _mm_min_pd
#define v_max _mm_max_pd
#define v_abs(a) _mm_andnot_pd(v_set(-0.0), a)
#define v_lt _mm_cmplt_pd
#define v_le _mm_cmple_pd
#define v_eq _mm_cmpeq_pd
#define v_differ(a, b) v_either(v_lt(a, b), v_lt(b, a))
#define v_both _mm_and_pd
#define v_either _mm_or_pd
#define v_bits _mm_movemask_pd
#define v_keep _mm_and_pd
#define v_choose(m, a, b) _mm_or_pd(_mm_and_pd(m, a), _mm_andnot_pd(m, b))
#define v_fold(f, v) _mm_cvtsd_f64(f(v, _mm_unpackhi_pd(v, v)))
#define v_pack pack_sse2
#define v_transpose(v) { V a = v[0]; v[0] = _mm_unpacklo_pd(a, v[1]); v[1] = _mm_unpackhi_pd(a, v[1]); }
#define c_zero _mm_setzero_si128
#define c_add(c, m) _mm_sub_epi64(c, _mm_castpd_si128(m))
#define c_store(p, c) _mm_storeu_si128((__m128i *)(p), c)
#define c_as_v(c) v_sub(_mm_or_pd(_mm_castsi128_pd(c), v_set(WHOLE)), v_set(WHOLE))
#define v_as_c(a) _mm_castpd_si128(_mm_xor_pd(v_add(a, v_set(WHOLE)), v_set(WHOLE)))

#elif defined(SIMD_NEON)

static inline int pack_neon(double *out, float64x2_t v, uint64x2_t mask) {
    int first = (int)(vgetq_lane_u64(mask, 0) & 1);
    out[0] = vgetq_lane_f64(v, 0);
    out[first] = vgetq_lane_f64(v, 1);
    return first + (int)(vgetq_lane_u64(mask, 1) & 1);
}

#define WIDTH 2
#define V float64x2_t
#define M uint64x2_t
#define C uint64x2_t
#define v_load vld1q_f64
#define v_load_single(p) vcvt_f64_f32(vld1_f32(p))
#define v_load_short(p) vcombine_f64(vdup_n_f64((p)[0]), vdup_n_f64((p)[1]))
#define F float32x4_t
#define f_load vld1q_f32
#define f_store vst1q_f32
#define f_min vminq_f32
#define f_max vmaxq_f32
#define f_narrow(a, b) vcombine_f32(vcvt_f32_f64(a), vcvt_f32_f64(b))
#define v_lookup(p, a) vcombine_f64(vld1_f64((p) + (int)vgetq_lane_f64(a, 0)), vld1_f64((p) + (int)vgetq_lane_f64(a, 1)))
#define v_store vst1q_f64
#define v_set vdupq_n_f64
#define v_add vaddq_f64
#define v_sub vsubq_f64
#define v_mul vmulq_f64
#define v_fma(a, b, c) vfmaq_f64(c, a, b)
#define v_div vdivq_f64
#define v_sqrt vsqrtq_f64
#define v_min vminnmq_f64
#define v_max vmaxnmq_f64
#define v_abs vabsq_f64
#define v_lt vcltq_f64
#define v_le vcleq_f64
#define v_eq vceqq_f64
#define v_differ(a, b) v_either(v_lt(a, b), v_lt(b, a))
#define v_both vandq_u64
#define v_either vorrq_u64
#define v_bits(m) ((int)(vgetq_lane_u64(m, 0) & 1) | (int)(vgetq_lane_u64(m, 1) & 2))
#define v_keep(m, a) vreinterpretq_f64_u64(vandq_u64(m, vreinterpretq_u64_f64(a)))
#define v_choose vbslq_f64
#define v_fold(f, v) vgetq_lane_f64(f(v, vextq_f64(v, v, 1)), 0)
#define v_pack pack_neon
#define v_transpose(v) { V a = v[0]; v[0] = vzip1q_f64(a, v[1]); v[1] = vzip2q_f64(a, v[1]); }
#define c_zero() vdupq_n_u64(0)
#define c_add vsubq_u64
#define c_store(p, c) vst1q_u64((uint64_t *)(p), c)
#define c_as_v vcvtq_f64_u64
#define v_as_c vcvtq_u64_f64

#else

#define WIDTH 1
#define V double
#define M int
#define C int64_t
#define v_load(p) (*(p))
#define v_load_single(p) ((double)*(p))
#define v_load_short v_load_single
#define v_lookup(p, a) ((p)[(int)(a)])
#define v_store(p, a) (*(p) = (a))
#define v_set(a) (a)
#define v_add(a, b) ((a) + (b))
#define v_sub(a, b) ((a) - (b))
#define v_mul(a, b) ((a) * (b))
#define v_fma(a, b, c) ((a) * (b) + (c))
#define v_div(a, b) ((a) / (b))
#define v_sqrt sqrt
#define v_min(a, b) ((a) < (b) ? (a) : (b))
#define v_max(a, b) ((a) > (b) ? (a) : (b))
#define v_abs fabs
#define v_lt(a, b) ((a) < (b))
#define v_le(a, b) ((a) <= (b))
#define v_eq(a, b) ((a) == (b))
#define v_differ(a, b) v_either(v_lt(a, b), v_lt(b, a))
#define v_both(a, b) ((a) & (b))
#define v_either(a, b) ((a) | (b))
#define v_bits(m) (m)
#define v_keep(m, a) ((m) ? (a) : 0.0)
#define v_choose(m, a, b) ((m) ? (a) : (b))
#define v_fold(f, v) (v)
#define v_pack(p, a, m) (*(p) = (a), (m))
#define v_transpose(v)
#define c_zero() 0
#define c_add(c, m) ((c) + (m))
#define c_store(p, c) (*(p) = (c))
#define c_as_v(c) ((double)(c))
#define v_as_c(a) ((int64_t)(a))

#endif
