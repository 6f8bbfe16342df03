# wick-bench: checks and times every variant of every kernel. wick::bench is all of it but main().
find_package(CLI11 2.1 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "simd\\.cpp$|/main\\.cpp$")
if(NOT WICK_MODELS)
  list(FILTER sources EXCLUDE REGEX "/decoding\\.cpp$")
endif()
add_library(wick_bench STATIC ${sources})
add_library(wick::bench ALIAS wick_bench)
wick_configure(wick_bench)
target_compile_definitions(wick_bench PRIVATE WICK_HAS_MODELS=$<BOOL:${WICK_MODELS}>)
target_link_libraries(wick_bench PUBLIC wick::bench_plugin PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# What is timed is in the library, so optimizing the harness further would only lengthen the build.
target_compile_options(wick_bench PRIVATE -O1)
set_source_files_properties(added.cpp command.cpp report.cpp roofline.cpp selection.cpp PROPERTIES COMPILE_OPTIONS -O0)

wick_simd(wick_bench wick_bench ceilings_simd.cpp rivals_simd.cpp)
foreach(set IN LISTS WICK_SIMD_SETS)
  target_link_libraries(wick_bench_${set} PRIVATE Eigen3::Eigen)
  target_compile_options(wick_bench_${set} PRIVATE -O3 -DNDEBUG)
endforeach()

wick_program(wick-bench main.cpp)
target_link_libraries(wick-bench PRIVATE wick::bench)

if(NOT WICK_BENCH)
  return()
endif()

wick_program(wick-profiler-bench profiler/main.cpp)
target_compile_options(wick-profiler-bench PRIVATE -O1)

# scripts/compare-libtorch builds this on LibTorch too.
wick_program(wick-torch-bench peers/libtorch_speed.cpp)
target_compile_options(wick-torch-bench PRIVATE -O0)
target_link_libraries(wick-torch-bench PRIVATE wick::torch)

if(WICK_MODELS AND WICK_SERVE)
  wick_program(wick-serve-bench serving/main.cpp)
  target_compile_options(wick-serve-bench PRIVATE -O1)
endif()

if(WICK_MODELS)
  add_subdirectory(peers/compare)
  wick_program(wick-train-bench peers/train_inflection.cpp)
  target_compile_options(wick-train-bench PRIVATE -O0)
  wick_program(wick-generate-bench peers/generate.cpp)
  target_compile_options(wick-generate-bench PRIVATE -O0)
endif()

if(WICK_MODELS AND WICK_CUDA_EMULATED)
  wick_program(wick-launch-bench launches/main.cpp)
  target_compile_options(wick-launch-bench PRIVATE -O0)
endif()
