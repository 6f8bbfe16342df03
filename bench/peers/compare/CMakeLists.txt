# wick-compare-worker: wick's side of scripts/compare.
wick_program(wick-compare-worker worker.cpp kernel_works.cpp model_works.cpp encoder_work.cpp graph_work.cpp
  ceiling_work.cpp)
target_link_libraries(wick-compare-worker PRIVATE nlohmann_json::nlohmann_json)
# What is timed is in the library, though the smallest ops would feel an unoptimized caller.
target_compile_options(wick-compare-worker PRIVATE -O0)
set_source_files_properties(kernel_works.cpp PROPERTIES COMPILE_OPTIONS -O1)
wick_simd(wick-compare-worker wick_compare ../../ceilings_simd.cpp)
set_source_files_properties(../../ceilings_simd.cpp PROPERTIES COMPILE_OPTIONS -O3)
