// The marker for small functions that plain and SIMD files share.
#pragma once

// The linker keeps one copy of an ordinary inline function, and might keep the one compiled with AVX2 for a CPU that
// lacks it. A function that is always inlined leaves no copy to choose from.
#define WICK_INLINE [[gnu::always_inline]] inline
