# A project outside wick's own build, which `scripts/test package` points at an installation.
cmake_minimum_required(VERSION 3.25)
project(installed LANGUAGES CXX)

option(WITH_MODELS "Build the programs that need more than the core" ON)

find_package(wick 0.1 REQUIRED)
add_executable(mlp ../mlp.cpp)
target_link_libraries(mlp PRIVATE wick::wick)

if(WITH_MODELS)
  find_package(wick REQUIRED COMPONENTS torch models serve)
  add_executable(regression ../regression.cpp)
  target_link_libraries(regression PRIVATE wick::torch)
  add_executable(language ../language.cpp)
  target_link_libraries(language PRIVATE wick::wick)
  add_executable(gpt_neox ../gpt_neox.cpp)
  target_link_libraries(gpt_neox PRIVATE wick::wick)
endif()
