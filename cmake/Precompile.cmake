# Precompiled headers. Parsing the same standard headers is otherwise about half of the time that a source takes.

set(WICK_COMMON_HEADERS
  <algorithm> <array> <atomic> <chrono> <cmath> <filesystem> <functional> <map> <memory> <mutex> <numeric> <optional>
  <set> <span> <string> <thread> <vector> <wick/ops.h>)

# Has `target` start from the common headers and any further ones. The first target of a group compiles them for all, so
# the others need its optimization level and its macros.
function(wick_precompile target group)
  if(NOT WICK_PRECOMPILE)
    return()
  endif()
  target_compile_options(${target} PRIVATE -fPIC) # so that programs and libraries can share a group
  get_property(first GLOBAL PROPERTY WICK_PRECOMPILED_${group})
  if(first)
    target_precompile_headers(${target} REUSE_FROM ${first})
  else()
    target_precompile_headers(${target} PRIVATE ${WICK_COMMON_HEADERS} ${ARGN})
    set_property(GLOBAL PROPERTY WICK_PRECOMPILED_${group} ${target})
  endif()
endfunction()

set(CMAKE_PCH_PROLOGUE "") # which would silence the warnings about wick's own headers
