// The instruction sets that this build has SIMD code for, and how a kernel declares and lists that code.
#pragma once

// Expands `each(namespace, backend, ...)` for each of them, fastest first.
#if WICK_HAS_AVX512
#define WICK_EACH_SET(each, ...) each(avx512, kAvx512, __VA_ARGS__) each(avx2, kAvx2, __VA_ARGS__)
#elif WICK_HAS_AVX2
#define WICK_EACH_SET(each, ...) each(avx2, kAvx2, __VA_ARGS__)
#elif WICK_HAS_NEON
#define WICK_EACH_SET(each, ...) each(neon, kNeon, __VA_ARGS__)
#else
#define WICK_EACH_SET(each, ...)
#endif

// Declares what a *simd.cpp file defines, in the namespace of each set.
#define WICK_SIMD_DECLARE(...) WICK_EACH_SET(WICK_DECLARE_IN, __VA_ARGS__)
#define WICK_DECLARE_IN(set, backend, ...) \
  namespace set {                          \
  __VA_ARGS__                              \
  }

// Lists such a function as a variant for each set. A second argument says what it accepts.
#define WICK_SIMD_VARIANT(...) WICK_EACH_SET(WICK_VARIANT_IN, __VA_ARGS__)
#define WICK_VARIANT_IN(set, backend, ...) {::wick::kernels::Backend::backend, set::__VA_ARGS__},

// The same for `shared<part>`: code for all sets, of which only one part is a set's own.
#define WICK_SIMD_VARIANT_OF(shared, part, ...) WICK_EACH_SET(WICK_VARIANT_OF_IN, shared, part, __VA_ARGS__)
#define WICK_VARIANT_OF_IN(set, backend, shared, part, ...) \
  {::wick::kernels::Backend::backend, shared<set::part>, __VA_ARGS__},
