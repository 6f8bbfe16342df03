# A plug-in for wick-bench, as a project of its own. Copy this folder, and name wick's installation in CMAKE_PREFIX_PATH.
cmake_minimum_required(VERSION 3.25)
project(own_variant LANGUAGES CXX)

find_package(wick 0.1 REQUIRED COMPONENTS bench_plugin)
add_library(own_variant MODULE own_variant.cpp)
target_link_libraries(own_variant PRIVATE wick::bench_plugin)
target_compile_options(own_variant PRIVATE -O3) # whatever the build type, since it is there to be timed
