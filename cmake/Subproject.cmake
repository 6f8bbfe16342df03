# What wick adjusts for itself inside a parent's build. Each setting holds for wick's folders alone.

get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
get_directory_property(inherited COMPILE_OPTIONS)
string(REPLACE ";" " " inherited " ${CMAKE_CXX_FLAGS} ${inherited}")

# A parent that says nothing about optimization gets a release build of wick.
if(NOT CMAKE_BUILD_TYPE AND NOT is_multi_config AND NOT inherited MATCHES " -O")
  string(STRIP "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}" CMAKE_CXX_FLAGS)
  set(WICK_RELEASE 1)
endif()

# The checks for NaN and infinity, and the order of each sum, need IEEE arithmetic.
string(TOUPPER "${CMAKE_BUILD_TYPE};${CMAKE_CONFIGURATION_TYPES}" types)
foreach(type ${types})
  string(APPEND inherited " ${CMAKE_CXX_FLAGS_${type}}")
endforeach()
if(inherited MATCHES "-Ofast|-ffast-math|-ffinite-math-only|-funsafe-math-optimizations")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math>)
endif()

set(CMAKE_UNITY_BUILD OFF) # files reuse the names of their private helpers

# This runs last, when all targets exist.
function(wick_finish_subproject)
  # Whoever debugs the parent still wants its models to run at speed.
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  list(FILTER targets INCLUDE REGEX "^wick_kernels")
  foreach(target ${targets})
    target_compile_options(${target} PRIVATE $<$<CONFIG:Debug>:-O2>)
  endforeach()
  # The bindings are built only if something links them.
  foreach(target wick_torch wick_c_objects wick_c wick_c_static)
    if(TARGET ${target} AND NOT WICK_INSTALL)
      set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL wick_finish_subproject)
