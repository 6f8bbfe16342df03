# A project with no C++ at all, which `scripts/test package` points at an installation.
cmake_minimum_required(VERSION 3.25)
project(c_only LANGUAGES C)

find_package(wick 0.1 REQUIRED COMPONENTS c)
add_executable(teach ../teach.c)
target_link_libraries(teach PRIVATE wick::c)
