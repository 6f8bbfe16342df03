// The markers for small functions that plain, SIMD and CUDA files share.
#pragma once

#if defined(__CUDACC__)
#define WICK_INLINE __host__ __device__ __forceinline__
#else
// The linker keeps one copy of an ordinary inline function, and might keep the one compiled with AVX2 for a CPU that
// lacks it. A function that is always inlined leaves no copy to choose from.
#define WICK_INLINE [[gnu::always_inline]] inline
#endif

// The loop that follows is unrolled, if it has at most 32 rounds, or is kept as it is.
#if defined(__CUDA_ARCH__)
#define WICK_UNROLL _Pragma("unroll")
#define WICK_KEEP_LOOP _Pragma("unroll 1")
#elif defined(__CUDACC__)
#define WICK_UNROLL
#define WICK_KEEP_LOOP
#else
#define WICK_UNROLL _Pragma("GCC unroll 32")
#define WICK_KEEP_LOOP
#endif
