# What `cmake --install` puts in place: the libraries, their headers, the commands, and the files for find_package(wick)
# and pkg-config. None of them names the prefix, so an installation can be moved.
include(CMakePackageConfigHelpers)

install(TARGETS wick wick_torch EXPORT wick-targets)
install(DIRECTORY include/wick TYPE INCLUDE)
install(DIRECTORY bindings/torch/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/wick/torch-compat)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/wick)
if(TARGET wick_c)
  install(TARGETS wick_c wick_c_static EXPORT wick-targets)
endif()
if(TARGET wick-cli)
  install(TARGETS wick-cli)
endif()
if(TARGET wick-bench)
  install(TARGETS wick-bench OPTIONAL) # a build of named targets may lack it, and no exported target refers to it
  install(TARGETS wick_bench_plugin EXPORT wick-targets)
  # These are no part of the stable API, so they have a folder that only plug-ins look in.
  set(plugin_folder ${CMAKE_INSTALL_INCLUDEDIR}/wick/bench-plugin)
  install(FILES ${PROJECT_BINARY_DIR}/stamp/bench/stamp.h DESTINATION ${plugin_folder}/bench)
  foreach(header ${WICK_PLUGIN_HEADERS})
    cmake_path(GET header PARENT_PATH folder)
    if(NOT folder MATCHES "^include/")
      install(FILES ${header} DESTINATION ${plugin_folder}/${folder})
    endif()
  endforeach()
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/wick)
install(EXPORT wick-targets NAMESPACE wick:: DESTINATION ${package_folder})
set(has_cuda 0)
if(WICK_CUDA)
  set(has_cuda 1)
endif()
configure_package_config_file(cmake/wick-config.cmake.in wick-config.cmake INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(wick-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/wick-config.cmake ${PROJECT_BINARY_DIR}/wick-config-version.cmake
  DESTINATION ${package_folder})

# Installs `name`.pc. Further arguments are what it links.
function(wick_pkg_config name description cflags)
  file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  list(JOIN ARGN " " libraries)
  configure_file(cmake/wick.pc.in pkgconfig/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

set(system -pthread -Wl,${WICK_DROP_UNUSED})
if(WICK_CUDA)
  list(PREPEND system -L${CUDAToolkit_LIBRARY_DIR} -lcudart_static -lrt -ldl)
endif()
wick_pkg_config(wick "The core of wick, for C++20" "" -lwick ${system})
wick_pkg_config(wick-torch "LibTorch's C++ API on wick" [[ -I${includedir}/wick/torch-compat]]
  -lwick_torch -lwick ${system})
if(TARGET wick-bench)
  wick_pkg_config(wick-bench-plugin "For a shared library that wick-bench loads" [[ -I${includedir}/wick/bench-plugin]]
    -lwick ${system})
endif()

set(optional ${WICK_NAMES_gloo} ${WICK_NAMES_serve} ${WICK_NAMES_models} ${CMAKE_DL_LIBS})
list(TRANSFORM optional PREPEND -l)
wick_pkg_config(wick-all "All of wick, with models, training and serving" ""
  -lwick ${WICK_AS_NEEDED} ${optional} ${WICK_END_AS_NEEDED} ${system})
if(TARGET wick_c)
  wick_pkg_config(wick-c "The C API of wick" "" -lwick_c)
  wick_pkg_config(wick-c-static "The C API of wick, of which a program links only what it calls" ""
    -lwick_c_static -lwick ${WICK_AS_NEEDED} ${optional} ${WICK_END_AS_NEEDED} ${system} -lstdc++ -lm)
endif()
