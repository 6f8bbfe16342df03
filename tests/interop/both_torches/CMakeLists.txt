# A user's build in which one target has moved to wick::torch, and another keeps LibTorch and uses plain wick too.
cmake_minimum_required(VERSION 3.25)
project(both_torches LANGUAGES CXX)

find_package(wick REQUIRED)
find_package(Torch REQUIRED)

add_executable(on-wick which.cpp)
target_link_libraries(on-wick PRIVATE wick::torch)

add_executable(on-libtorch which.cpp)
target_link_libraries(on-libtorch PRIVATE wick::wick ${TORCH_LIBRARIES})
