# The emulator: a harness that runs kernels' source on the CPU, and a double of the CUDA libraries. It is never shipped.
find_package(Boost 1.61 REQUIRED COMPONENTS context)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(wick_emulator_objects OBJECT ${sources})
wick_configure(wick_emulator_objects)
target_include_directories(wick_emulator_objects SYSTEM PRIVATE ${WICK_CUDA_INCLUDE_DIRS})
target_compile_options(wick_emulator_objects PRIVATE -O2)
list(JOIN WICK_CUDA_DEFAULT_ARCHITECTURES " " architectures)
set_source_files_properties(code.cpp PROPERTIES COMPILE_DEFINITIONS WICK_DEFAULT_ARCHITECTURES="${architectures}")
# Threads share the scheduler's state without barriers, and the sanitizers are told of its work by hand.
if(WICK_SANITIZE MATCHES "address|thread")
  string(TOUPPER ${CMAKE_MATCH_0} sanitizer)
  set_source_files_properties(block.cpp warp.cpp PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=all COMPILE_DEFINITIONS WICK_${sanitizer}_SANITIZER)
endif()

# wick looks for cuBLAS, cuDNN and NCCL in the program before it opens them, so the program exports their doubles.
add_library(wick_emulator INTERFACE)
target_link_libraries(wick_emulator INTERFACE $<TARGET_OBJECTS:wick_emulator_objects> Boost::context)
target_link_options(wick_emulator INTERFACE
  LINKER:--export-dynamic-symbol=cublasLt*,--export-dynamic-symbol=cudnn*,--export-dynamic-symbol=nccl*)
add_dependencies(wick_emulator wick_emulator_objects)

# Makes a target's sources, which are written for nvcc, compile for the harness.
function(wick_emulated target)
  wick_configure(${target})
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(${target} PRIVATE -O1 -fwrapv -fno-strict-aliasing -include tests/emulator/simt.h
    ${WICK_CHECK_ALIGNMENT})
endfunction()
