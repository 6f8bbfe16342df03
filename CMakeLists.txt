# Builds libwick.a from one object library per layer, and the command, tests and benchmarks on top of it.
cmake_minimum_required(VERSION 3.25)
project(wick VERSION 0.1.0 LANGUAGES CXX)

option(WICK_MODELS "Build the layers above the core: data, models and train (needs utf8proc)" ON)
option(WICK_CLI "Build the wick command (needs CLI11 and WICK_MODELS)" ${PROJECT_IS_TOP_LEVEL})
option(WICK_TESTS "Build the tests (needs doctest and WICK_CLI)" OFF)
option(WICK_BENCH "Build wick-bench (needs Google Benchmark)" OFF)
option(WICK_WERROR "Treat warnings as errors" OFF)
set(WICK_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(nlohmann_json 3.10 REQUIRED)

add_library(wick STATIC)
add_library(wick::wick ALIAS wick)
target_compile_features(wick PUBLIC cxx_std_20)
target_include_directories(wick PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(wick PRIVATE Threads::Threads)
target_link_options(wick INTERFACE $<IF:$<PLATFORM_ID:Darwin>,LINKER:-dead_strip,LINKER:--gc-sections>)

wick_layer(kernels Eigen3::Eigen)
set_source_files_properties(kernels/elementwise/elementwise.cpp PROPERTIES COMPILE_OPTIONS -fwrapv)
wick_layer(runtime nlohmann_json::nlohmann_json)
set_source_files_properties(runtime/system.cpp PROPERTIES COMPILE_DEFINITIONS WICK_VERSION="${PROJECT_VERSION}")
wick_layer(nn)
wick_layer(optim)
if(WICK_MODELS)
  # utf8proc's own CMake package is too new for the distributions to have it.
  find_path(WICK_UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
  find_library(WICK_UTF8PROC_LIBRARY utf8proc REQUIRED)
  wick_layer(data)
  target_include_directories(wick_data SYSTEM PRIVATE ${WICK_UTF8PROC_INCLUDE_DIR})
  target_link_libraries(wick PRIVATE ${WICK_UTF8PROC_LIBRARY})
  wick_layer(models nlohmann_json::nlohmann_json)
  wick_layer(train nlohmann_json::nlohmann_json)
endif()

include(cmake/Install.cmake)

if(WICK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(WICK_BENCH)
  add_subdirectory(bench)
endif()
