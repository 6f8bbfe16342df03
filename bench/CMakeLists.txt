# wick-bench: checks and times every variant of every kernel.
find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "simd\\.cpp$")
if(NOT WICK_MODELS)
  list(FILTER sources EXCLUDE REGEX "/decoding\\.cpp$")
endif()
wick_program(wick-bench ${sources})
target_compile_definitions(wick-bench PRIVATE WICK_HAS_MODELS=$<BOOL:${WICK_MODELS}>)
target_link_libraries(wick-bench PRIVATE benchmark::benchmark)
# What is timed is in the library, so optimizing the harness further would only lengthen the build.
target_compile_options(wick-bench PRIVATE -O1)

# scripts/compare-libtorch builds this on LibTorch too.
wick_program(wick-torch-bench peers/libtorch_speed.cpp)
target_compile_options(wick-torch-bench PRIVATE -O0)
target_link_libraries(wick-torch-bench PRIVATE wick::torch)

if(WICK_MODELS AND WICK_SERVE)
  wick_program(wick-serve-bench serving/main.cpp)
  target_compile_options(wick-serve-bench PRIVATE -O1)
endif()

wick_simd(wick-bench wick_bench ceilings_simd.cpp)
set_source_files_properties(ceilings_simd.cpp PROPERTIES COMPILE_OPTIONS -O3)

if(WICK_MODELS)
  add_subdirectory(peers/compare)
endif()
