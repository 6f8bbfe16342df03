# wick::c, the shared library behind wick/c.h. It holds its own copy of wick, and exports the C API alone.
# wick::c_static is the same API over libwick.a, of which a program takes only what it calls.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(wick_c_objects OBJECT ${sources})
wick_configure(wick_c_objects)
target_compile_options(wick_c_objects PRIVATE $<${WICK_RELEASE}:-O1>) # nothing here is hot

add_library(wick_c SHARED $<TARGET_OBJECTS:wick_c_objects>)
add_library(wick_c_static STATIC $<TARGET_OBJECTS:wick_c_objects>)
foreach(name c c_static)
  add_library(wick::${name} ALIAS wick_${name})
  set_target_properties(wick_${name} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(wick_${name} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(wick_${name} PRIVATE wick)
endforeach()
# The ABI only grows, so the soname stays.
set_target_properties(wick_c PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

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
