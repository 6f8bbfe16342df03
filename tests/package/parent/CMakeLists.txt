# A project that builds wick as a part of itself: from the git repository URL, or from FOLDER. With neither, it
# shows what a build is like without wick.
cmake_minimum_required(VERSION 3.25)
project(parent LANGUAGES CXX)

set(URL "" CACHE STRING "")
set(FOLDER "" CACHE STRING "")
option(BUILD_SHARED_LIBS "" ON)
enable_testing()
include(FetchContent)
find_package(Git REQUIRED)

if(URL)
  FetchContent_Declare(wick GIT_REPOSITORY ${URL} GIT_TAG tested)
  FetchContent_MakeAvailable(wick)
elseif(FOLDER)
  add_subdirectory(${FOLDER} wick)
else()
  return()
endif()

add_executable(mlp ../mlp.cpp)
target_link_libraries(mlp PRIVATE wick::wick)

# All of its code, main() too, is in a shared library, into which wick's static ones must fit.
add_library(learning ../regression.cpp)
target_link_libraries(learning PRIVATE wick::torch)
file(TOUCH ${PROJECT_BINARY_DIR}/empty.cpp)
add_executable(regression ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(regression PRIVATE learning)
