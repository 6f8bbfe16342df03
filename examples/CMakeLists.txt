# Each example is the program example-<name>, which scripts/example builds and runs. With WICK_TESTS it is a test too,
# and fails unless what it shows is so. The programs in torch/ are built by tests/torch/programs.cmake.

# Adds a program. Further arguments are its sources, which may be SIMD or CUDA files as in a family of kernels.
function(wick_example name)
  cmake_parse_arguments(test "" "" ARGUMENTS ${ARGN})
  foreach(kind plain simd device)
    set(${kind} ${test_UNPARSED_ARGUMENTS})
  endforeach()
  list(FILTER plain EXCLUDE REGEX "simd\\.cpp$|\\.cu$")
  list(FILTER simd INCLUDE REGEX "simd\\.cpp$")
  list(FILTER device INCLUDE REGEX "\\.cu$")

  wick_program(example-${name} ${plain})
  target_compile_options(example-${name} PRIVATE -O0) # their time goes into the library
  if(simd)
    wick_simd(example-${name} example-${name} ${simd})
  endif()
  if(device AND WICK_CUDA)
    wick_device_code(example-${name} example-${name}_device ${device})
    target_compile_definitions(example-${name} PRIVATE WICK_HAS_CUDA=1)
    set_target_properties(example-${name} PROPERTIES LINKER_LANGUAGE CXX CUDA_RUNTIME_LIBRARY None)
  endif()
  # `serve` runs until its input ends.
  if(WICK_TESTS)
    add_test(NAME "${WICK_TEST_LABEL}examples: ${name}" COMMAND sh -c [["$@" </dev/null]] -
      ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:example-${name}> ${test_ARGUMENTS})
  endif()
endfunction()

wick_example(snake kernels/snake/main.cpp kernels/snake/snake.cpp kernels/snake/simd.cpp kernels/snake/cuda.cu)

if(WICK_CUDA)
  wick_example(block_sum kernels/block_sum.cu)
  if(WICK_CUDA_EMULATED)
    target_compile_options(example-block_sum_device PRIVATE -O0 -g) # for gdb
  endif()
  # The others would only repeat what they do in a CPU build.
  return()
endif()

# Those below only call the instrumented library, and so are compiled as in a plain build, whose objects a compiler
# cache has.
if(WICK_SANITIZE MATCHES "address" AND NOT WICK_SANITIZE_ALL)
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
  set(WICK_WERROR ON)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp tour/*.cpp)
if(NOT WICK_MODELS OR NOT WICK_SERVE)
  list(FILTER sources EXCLUDE REGEX "/(gpt_neox|serve)\\.cpp$")
endif()
if(NOT WICK_MODELS)
  list(FILTER sources EXCLUDE REGEX "/(char_model|chat|own_task|search_notes|transcribe)\\.cpp$")
endif()
if(NOT WICK_MODELS)
  list(FILTER sources EXCLUDE REGEX "/transcribe\\.cpp$")
endif()
if(NOT WICK_GLOO)
  list(FILTER sources EXCLUDE REGEX "/data_parallel\\.cpp$")
endif()
set(gpt_neox_arguments new gpt_neox-model)
set(chat_arguments ${PROJECT_SOURCE_DIR}/tests/fixtures/chat)
set(serve_arguments 0) # any free port
# With no download: even a random model finds a note by its own words.
set(search_notes_arguments "Renew the passport before the trip to Lisbon."
  ${PROJECT_SOURCE_DIR}/tests/fixtures/encoders/embedder)
set(transcribe_arguments ${PROJECT_SOURCE_DIR}/tests/fixtures/speech ${PROJECT_SOURCE_DIR}/tests/fixtures/speech/chirps.flac)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  wick_example(${name} ${source} ARGUMENTS ${${name}_arguments})
  wick_precompile(example-${name} examples <iostream> <wick/wick.h>)
endforeach()
if(TEST "examples: search_notes")
  set_tests_properties("examples: search_notes" PROPERTIES PASS_REGULAR_EXPRESSION "^(1|0\\.9999+[0-9]?)\tRenew")
endif()

if(WICK_MODELS)
  enable_language(C)
  add_executable(example-new_classes new_classes.c) # it needs photographs, so it is only built
  target_link_libraries(example-new_classes PRIVATE wick::c)

  add_executable(example-tune_onnx tune_onnx.c) # tests/c/onnx_test.cpp runs it
  target_link_libraries(example-tune_onnx PRIVATE wick::c_static)
  if(WICK_TESTS AND CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT (WICK_SANITIZE OR CMAKE_CROSSCOMPILING OR APPLE))
    add_test(NAME "examples: tune_onnx is small" COMMAND ${PROJECT_SOURCE_DIR}/tests/torch/check_size
      $<TARGET_FILE:example-tune_onnx> 3000000 "onnx::op::Conv$" "onnx::op::(LSTM|Resize)$|connect_gloo|wick::models::")
  endif()
endif()

if(WICK_BENCH)
  wick_plugin(example-own_variant kernels/own_variant/own_variant.cpp) # tests/bench/ loads it
  target_compile_options(example-own_variant PRIVATE -O3)

  wick_example(gemm_steps kernels/gemm_steps/main.cpp kernels/gemm_steps/steps_simd.cpp
    ARGUMENTS --shape 8x64x256 --variant ?_* --check)
  target_link_libraries(example-gemm_steps PRIVATE wick::bench)
  foreach(set IN LISTS WICK_SIMD_SETS)
    target_compile_options(example-gemm_steps_${set} PRIVATE -fno-tree-vectorize -fno-tree-slp-vectorize
      "$<$<CXX_COMPILER_ID:GNU>:-fno-loop-interchange;-fno-loop-unroll-and-jam>")
  endforeach()
endif()
