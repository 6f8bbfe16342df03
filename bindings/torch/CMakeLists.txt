# wick::torch, which supplies <torch/torch.h> to the targets that link it, and to no others.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(NOT WICK_MODELS)
  # torch::data stands on these, which need none of the libraries of the rest of data/.
  foreach(name image/idx_format loader sampler)
    list(APPEND sources ${PROJECT_SOURCE_DIR}/data/${name}.cpp)
  endforeach()
endif()
add_library(wick_torch STATIC ${sources})
add_library(wick::torch ALIAS wick_torch)
wick_configure(wick_torch)
set_target_properties(wick_torch PROPERTIES EXPORT_NAME torch ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(wick_torch PRIVATE $<${WICK_RELEASE}:-Os>)
wick_precompile(wick_torch small)
target_include_directories(wick_torch PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/wick/torch-compat>)
target_link_libraries(wick_torch PUBLIC wick)
