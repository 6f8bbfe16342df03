# A project outside wick's own build, which `scripts/test package` points at an installation.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(wick 0.1 REQUIRED)
add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE wick::wick)
