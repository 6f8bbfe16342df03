# What `cmake --install` puts in place: the library, its headers, the command, and the package that exports wick::wick.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/wick)

install(TARGETS wick EXPORT wick-targets)
install(DIRECTORY include/wick TYPE INCLUDE)
install(TARGETS wick_torch EXPORT wick-targets)
install(DIRECTORY bindings/torch/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/wick/torch-compat)
install(FILES LICENSE TYPE DOC)
if(TARGET wick-cli)
  install(TARGETS wick-cli)
endif()

install(EXPORT wick-targets NAMESPACE wick:: DESTINATION ${package_folder})
foreach(part MODELS CUDA)
  set(WICK_HAS_${part} 0)
  if(WICK_${part})
    set(WICK_HAS_${part} 1)
  endif()
endforeach()
configure_package_config_file(cmake/wick-config.cmake.in wick-config.cmake INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(wick-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/wick-config.cmake ${PROJECT_BINARY_DIR}/wick-config-version.cmake
  DESTINATION ${package_folder})
