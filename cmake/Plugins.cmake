# What wick-bench's plug-ins are built against: the kernels' contracts, a stamp of them, and wick::bench_plugin.

# Sets `result` to the headers that declare a kernel or lay out its operands, and all that they include.
function(wick_plugin_headers result)
  file(GLOB candidates CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/*/*.h)
  set(waiting bench/plugin.h kernels/quantized/panel.h)
  foreach(header ${candidates})
    file(STRINGS ${PROJECT_SOURCE_DIR}/${header} declares REGEX "extern const (Map)?Kernel")
    if(declares)
      list(APPEND waiting ${header})
    endif()
  endforeach()
  set(headers "")
  while(waiting)
    list(POP_FRONT waiting header)
    if(NOT header IN_LIST headers)
      list(APPEND headers ${header})
      file(STRINGS ${PROJECT_SOURCE_DIR}/${header} included REGEX "^#include \"")
      list(TRANSFORM included REPLACE "^#include \"([^\"]*)\".*" "\\1")
      list(TRANSFORM included REPLACE "^wick/" "include/wick/")
      list(APPEND waiting ${included})
    endif()
  endwhile()
  set(${result} ${headers} PARENT_SCOPE)
endfunction()

# Writes bench/stamp.h into `folder`. Further arguments are the headers. A struct's size would not show that two fields
# have changed places, so the digest is of all their code, though not of their comments and spacing.
function(wick_plugin_stamp folder version)
  set(code "")
  foreach(header ${ARGN})
    cmake_path(ABSOLUTE_PATH header BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(READ ${header} text)
    string(REGEX REPLACE "//[^\n]*|[ \r\n]+" "" text "${text}")
    string(APPEND code "${text}")
  endforeach()
  string(SHA256 digest "${code}")
  string(SUBSTRING ${digest} 0 16 digest)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/stamp.h.in ${folder}/bench/stamp.h @ONLY)
endfunction()

# Adds the plug-in lib<name>.so, beside the programs. Further arguments are its sources.
function(wick_plugin name)
  add_library(${name} MODULE ${ARGN})
  wick_configure(${name})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  target_link_libraries(${name} PRIVATE wick::bench_plugin)
endfunction()

wick_plugin_headers(WICK_PLUGIN_HEADERS)
wick_plugin_stamp(${PROJECT_BINARY_DIR}/stamp ${PROJECT_VERSION} ${WICK_PLUGIN_HEADERS})

# A plug-in takes what it calls from libwick.a, and so needs no symbol from the program that loads it.
add_library(wick_bench_plugin INTERFACE)
add_library(wick::bench_plugin ALIAS wick_bench_plugin)
set_target_properties(wick_bench_plugin PROPERTIES EXPORT_NAME bench_plugin)
target_link_libraries(wick_bench_plugin INTERFACE wick::wick)
target_include_directories(wick_bench_plugin INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/stamp>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/wick/bench-plugin>)
