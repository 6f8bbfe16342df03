# Compiler settings and the helpers that declare layers and programs.

# The instruction sets that each *simd.cpp file is compiled for. GCC's first scheduler would spill NEON's register tile.
set(WICK_FLAGS_avx2 -mavx2 -mfma -mf16c)
# Before version 13, GCC warns about the undefined vectors that its own AVX-512 intrinsics start from.
set(WICK_FLAGS_avx512 ${WICK_FLAGS_avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
set(WICK_FLAGS_neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
set(WICK_SIMD_SETS "")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(WICK_SIMD_SETS avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(WICK_SIMD_SETS neon)
endif()
if(WICK_AVX512_EMULATED)
  if(NOT "avx512" IN_LIST WICK_SIMD_SETS OR NOT WICK_TESTS)
    message(FATAL_ERROR "WICK_AVX512_EMULATED needs x86-64 and WICK_TESTS")
  endif()
  set(WICK_FLAGS_avx512 ${WICK_FLAGS_avx2} -Og -Wno-psabi -include ${PROJECT_SOURCE_DIR}/tests/avx512/intrinsics.h)
endif()

# The C++ files that need the CUDA toolkit. Cuda.cmake compiles them.
set(WICK_CUDA_FILES "/(kernels/cuda|runtime/cuda)/[^/]*$|/(cublas|cudnn|nccl)\\.cpp$")

# The linker's option that leaves out what a program does not call.
if(APPLE)
  set(WICK_DROP_UNUSED -dead_strip)
else()
  set(WICK_DROP_UNUSED --gc-sections)
endif()

if(WICK_SANITIZE)
  add_compile_options(-fsanitize=${WICK_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WICK_SANITIZE})
  set(WICK_HOT_LOOPS -O1) # for the kernels, which are too slow to test with less
endif()
if(WICK_SANITIZE AND WICK_TESTS)
  # Once instrumented, code compiles far faster at -Og than at -O3, and its stack traces stay whole.
  add_compile_options(-Og $<$<BOOL:${WICK_SANITIZE_ALL}>:-g1> -UNDEBUG)
  set(WICK_RELEASE 0)
endif()
# These checks of every pointer are a third of the code, and ASan stops at the access that a bad pointer leads to. It
# cannot see a misaligned one, so that check stays where bytes become numbers.
if(WICK_SANITIZE STREQUAL "address,undefined" AND NOT WICK_SANITIZE_ALL)
  add_compile_options(-fno-sanitize=null,pointer-overflow,object-size,alignment)
  set(WICK_CHECK_ALIGNMENT -fsanitize=alignment)
  list(APPEND WICK_HOT_LOOPS ${WICK_CHECK_ALIGNMENT})
endif()

# Applies the settings that all of wick's own code shares.
function(wick_configure target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
  foreach(set IN LISTS WICK_SIMD_SETS)
    string(TOUPPER ${set} set)
    target_compile_definitions(${target} PRIVATE WICK_HAS_${set}=1)
  endforeach()
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
    $<$<BOOL:${WICK_WERROR}>:-Werror>
    -ffunction-sections -fdata-sections # so that the linker can drop what a program does not call
    -fno-semantic-interposition
    -ffp-contract=off)                  # an FMA is always written out, so the bits do not depend on the optimizer
endfunction()

# Adds sources that are written over Vec to `target`, compiled once for each instruction set as <name>_<set>.
function(wick_simd target name)
  foreach(set IN LISTS WICK_SIMD_SETS)
    add_library(${name}_${set} OBJECT ${ARGN})
    # Where only one set is instrumented, the others are compiled as in a plain build, whose objects a compiler cache has.
    block()
      if(WICK_SANITIZE_SET AND NOT set STREQUAL WICK_SANITIZE_SET)
        set_target_properties(${name}_${set} PROPERTIES COMPILE_OPTIONS "")
        set(WICK_WERROR ON)
        unset(WICK_HOT_LOOPS)
      endif()
      wick_configure(${name}_${set})
      target_compile_definitions(${name}_${set} PRIVATE WICK_ISA=${set} WICK_ISA_${set})
      target_compile_options(${name}_${set} PRIVATE ${WICK_FLAGS_${set}} ${WICK_HOT_LOOPS})
    endblock()
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${name}_${set}>)
  endforeach()
endfunction()

# Adds the folder `name` to libwick.a as the target wick_<name>. Further arguments are header-only dependencies.
function(wick_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${name}/*.cpp)
  set(simd_sources ${sources})
  list(FILTER simd_sources INCLUDE REGEX "simd\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "simd\\.cpp$")
  list(FILTER sources EXCLUDE REGEX ${WICK_CUDA_FILES})
  if(WICK_CUDA)
    list(FILTER sources EXCLUDE REGEX "/no_cuda\\.cpp$")
  endif()
  if(NOT sources)
    return()
  endif()

  add_library(wick_${name} OBJECT ${sources})
  wick_configure(wick_${name})
  target_link_libraries(wick_${name} PRIVATE ${ARGN})
  target_sources(wick PRIVATE $<TARGET_OBJECTS:wick_${name}>)
  if(simd_sources)
    wick_simd(wick wick_${name} ${simd_sources})
  endif()
  # Only the lists of variants differ in a CUDA build, so a compiler cache has all other objects from a CPU build.
  if(WICK_CUDA AND name STREQUAL "kernels")
    target_compile_definitions(wick_kernels PRIVATE WICK_HAS_CUDA=1)
  endif()
  if(name MATCHES "^(formats|onnx)$")
    target_compile_options(wick_${name} PRIVATE ${WICK_CHECK_ALIGNMENT})
  endif()
  # These layers spend their time in the kernels or in the system, and so are built for size, which is quicker too.
  if(name MATCHES "^(runtime|nn|optim|formats|onnx|train)$")
    target_compile_options(wick_${name} PRIVATE $<${WICK_RELEASE}:-Os>)
    wick_precompile(wick_${name} small)
  elseif(name STREQUAL "kernels")
    target_compile_options(wick_${name} PRIVATE ${WICK_HOT_LOOPS})
  else()
    target_compile_options(wick_${name} PRIVATE $<${WICK_RELEASE}:-O2>)
    wick_precompile(wick_${name} fast)
  endif()
endfunction()

# Declares an optional part of libwick.a. NAMES are the libraries that it calls, as -l takes them, and LINK is how this
# build links them.
macro(wick_needs part)
  cmake_parse_arguments(needs "" "" "NAMES;LINK" ${ARGN})
  list(APPEND WICK_PARTS ${part})
  set(WICK_NAMES_${part} ${needs_NAMES})
  list(APPEND WICK_NEEDED ${needs_LINK})
endmacro()

# Between these two, a library counts only if a program calls it. Not every compiler links like that by itself.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(WICK_AS_NEEDED -Wl,--push-state,--as-needed)
  set(WICK_END_AS_NEEDED -Wl,--pop-state)
endif()

# Links what all calls of wick_needs() have named. An installed package looks for those libraries anew.
function(wick_link_needed)
  if(WICK_NEEDED)
    foreach(item ${WICK_AS_NEEDED} ${WICK_NEEDED} ${WICK_END_AS_NEEDED})
      target_link_libraries(wick PRIVATE $<BUILD_INTERFACE:${item}>)
    endforeach()
  endif()
endfunction()

# Adds a program that links wick. Further arguments are its sources.
function(wick_program name)
  add_executable(${name} ${ARGN})
  wick_configure(${name})
  target_link_libraries(${name} PRIVATE wick::wick)
endfunction()
