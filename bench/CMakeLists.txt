# wick-bench: checks and times every variant of every kernel.
find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "simd\\.cpp$")
wick_program(wick-bench ${sources})
target_link_libraries(wick-bench PRIVATE benchmark::benchmark)
# What is timed is in the library, so optimizing the harness further would only lengthen the build.
target_compile_options(wick-bench PRIVATE -O1)

wick_simd(wick_bench ceilings_simd.cpp)
if(TARGET wick_bench_avx2)
  target_compile_options(wick_bench_avx2 PRIVATE -O3)
  target_link_libraries(wick-bench PRIVATE wick_bench_avx2)
endif()
