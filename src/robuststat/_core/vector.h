/* Compiles the vector loops for the platform's baseline and, on x86-64, again for AVX2 and for AVX-512. */
#include <float.h>
#include <math.h>

#include "vector_types.h"

#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>
#define SIMD_SSE2
#elif defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>
#define SIMD_NEON
#endif

#define NAME(name) name##_baseline
#include "simd.h"
#include "vector_loops.h"
#undef NAME

#ifdef SIMD_SSE2

#define PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define BEGIN_TARGET(sets) PRAGMA(clang attribute push(__attribute__((target(sets))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#elif defined(__GNUC__)
#define BEGIN_TARGET(sets) PRAGMA(GCC push_options) PRAGMA(GCC target(sets))
#define END_TARGET PRAGMA(GCC pop_options)
#else
#define BEGIN_TARGET(sets)
#define END_TARGET
#endif

BEGIN_TARGET("avx2,fma,popcnt")
#define SIMD_AVX2
#define NAME(name) name##_avx2
#include "simd.h"
#include "vector_loops.h"
#undef NAME
END_TARGET

BEGIN_TARGET("avx2,fma,popcnt,avx512f,avx512dq,avx512vl,avx512bw")
#define SIMD_AVX512
#define NAME(name) name##_avx512
#include "simd.h"
#include "vector_loops.h"
#undef NAME
END_TARGET

#ifdef _WIN32 /* it tells only the main sets; every processor that it runs on has the others with them */
#include <windows.h>
#define has_avx2() IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
#define has_avx512() IsProcessorFeaturePresent(PF_AVX512F_INSTRUCTIONS_AVAILABLE)
#else
#define cpu_has __builtin_cpu_supports
#define has_avx2() (cpu_has("avx2") && cpu_has("fma"))
#define has_avx512() (has_avx2() && cpu_has("avx512dq") && cpu_has("avx512vl") && cpu_has("avx512bw"))
#endif

#else
#define has_avx2() 0
#define has_avx512() 0
#define loops_avx2 loops_baseline
#define loops_avx512 loops_baseline
#endif

#undef V
#undef M
#undef C
