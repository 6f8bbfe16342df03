# The libFuzzer programs, which scripts/fuzz builds and runs.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang" OR NOT WICK_MODELS OR NOT WICK_SERVE)
  message(FATAL_ERROR "WICK_FUZZ needs clang, WICK_MODELS and WICK_SERVE")
endif()

# Coverage guides the search through the readers alone.
target_compile_options(wick_data PRIVATE -fsanitize=fuzzer-no-link)
target_compile_options(wick_formats PRIVATE -fsanitize=fuzzer-no-link)
target_compile_options(wick_onnx PRIVATE -fsanitize=fuzzer-no-link)
target_compile_options(wick_serve PRIVATE -fsanitize=fuzzer-no-link)
file(GLOB readers ${PROJECT_SOURCE_DIR}/runtime/safetensors*.cpp ${PROJECT_SOURCE_DIR}/runtime/quote.cpp
  ${PROJECT_SOURCE_DIR}/runtime/json.cpp)
set_property(SOURCE ${readers} TARGET_DIRECTORY wick_runtime APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
set_property(SOURCE ${PROJECT_SOURCE_DIR}/models/language/gguf_config.cpp TARGET_DIRECTORY wick_models APPEND
  PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)

foreach(reader dataset gguf image onnx request safetensors template)
  wick_program(fuzz-${reader} ${reader}_fuzzer.cpp)
  target_compile_options(fuzz-${reader} PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz-${reader} PRIVATE -fsanitize=fuzzer)
endforeach()

wick_program(write-fuzz-seeds write_seeds.cpp ${PROJECT_SOURCE_DIR}/tests/data/encode.cpp
  ${PROJECT_SOURCE_DIR}/tests/support/onnx_builder.cpp)
target_link_libraries(write-fuzz-seeds PRIVATE JPEG::JPEG PNG::PNG ZLIB::ZLIB)
