/* Compiles the vector loops for the platform's baseline and, on x86-64, once more for AVX2. */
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

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,popcnt"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC push_options
#pragma GCC target("avx2,popcnt")
#endif

#define SIMD_AVX2
#define NAME(name) name##_avx2
#include "simd.h"
#include "vector_loops.h"
#undef NAME

#if defined(__clang__)
#pragma clang attribute pop
#elif defined(__GNUC__)
#pragma GCC pop_options
#endif

#ifdef _WIN32
#include <windows.h>
#define has_avx2() IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
#else
#define has_avx2() __builtin_cpu_supports("avx2")
#endif

#else
#define has_avx2() 0
#define loops_avx2 loops_baseline
#endif

#undef V
#undef M
#undef C
