# wick::c, the shared library behind wick/c.h. It holds its own copy of wick, and exports the C API alone.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# The C API has no process groups. This copy of gloo.cpp takes the place of libwick.a's, which would load Gloo.
add_library(wick_c SHARED ${sources} ${PROJECT_SOURCE_DIR}/dist/gloo.cpp)
add_library(wick::c ALIAS wick_c)
wick_configure(wick_c)
target_compile_definitions(wick_c PRIVATE WICK_HAS_GLOO=0)
target_compile_options(wick_c PRIVATE $<${WICK_RELEASE}:-O1>) # nothing here is hot
target_include_directories(wick_c INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(wick_c PRIVATE wick)
# The ABI only grows, so the soname stays.
set_target_properties(wick_c PROPERTIES EXPORT_NAME c VERSION ${PROJECT_VERSION} SOVERSION 0)

if(APPLE)
  target_link_options(wick_c PRIVATE LINKER:-exported_symbol,_wick_*)
else()
  # The pool's threads outlive dlclose(), so their code must too.
  target_link_options(wick_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
  if(NOT WICK_SANITIZE)
    target_link_options(wick_c PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(wick_c PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()
