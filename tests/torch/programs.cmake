# Checks of the programs that are written for LibTorch: what they print, how large they are, and what does not build.

# tests/fixtures/libtorch has what each prints on LibTorch, and the interop stage checks that it still does.
file(GLOB programs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/torch/*.cpp torch/programs/*.cpp)
add_custom_target(torch-examples)
foreach(program ${programs})
  cmake_path(GET program STEM name)
  wick_program(example-torch-${name} ${program})
  target_link_libraries(example-torch-${name} PRIVATE wick::torch)
  wick_precompile(example-torch-${name} torch <torch/torch.h>)
  add_dependencies(torch-examples example-torch-${name})
  add_test(NAME "torch: ${name} prints what it does on LibTorch"
    COMMAND bash -o pipefail -c [["${@:2}" | awk -f "$0" "$1" -]] ${CMAKE_CURRENT_LIST_DIR}/same_output.awk
      ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/libtorch/${name}.txt
      ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:example-torch-${name}>)
endforeach()

add_test(NAME "conformance: torch/script.h stops the build and says why"
  COMMAND bash -c [[! said=$("$@" 2>&1) && [ -z "${said##*leaves out TorchScript*}" ] ]] -
    ${CMAKE_CXX_COMPILER} -I${PROJECT_SOURCE_DIR}/bindings/torch/include -include torch/script.h
    -fsyntax-only -x c++ /dev/null)

if(NOT CMAKE_BUILD_TYPE STREQUAL "Release" OR WICK_SANITIZE OR CMAKE_CROSSCOMPILING OR APPLE)
  return()
endif()

# Builds an example with a user's flags alone. Stripped it may have `bytes`, and no symbol may match `absent`.
function(wick_check_size name bytes present absent)
  add_executable(plain-torch-${name} ${PROJECT_SOURCE_DIR}/examples/torch/${name}.cpp)
  set_target_properties(plain-torch-${name} PROPERTIES COMPILE_OPTIONS "")
  target_link_libraries(plain-torch-${name} PRIVATE wick::torch)
  add_test(NAME "torch: ${name} is small"
    COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_size $<TARGET_FILE:plain-torch-${name}> ${bytes} ${present} ${absent})
endfunction()

wick_check_size(mlp 600000 "gemm" "conv[^e]|convolve|attention|pool[12]d|batch_norm")
wick_check_size(cnn 2000000 "conv[^e]" "attention")
