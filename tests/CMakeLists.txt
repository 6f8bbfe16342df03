# One test program for each folder of *_test.cpp files, named test-<folder>, and one ctest test for each test case.
find_package(doctest REQUIRED)
include(${doctest_DIR}/doctest.cmake)

# The code under test is in the library, so optimizing the tests themselves would only lengthen the build.
add_compile_options(-O0)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(wick_test_support STATIC ${support})
wick_configure(wick_test_support)
target_link_libraries(wick_test_support PUBLIC wick::wick doctest::doctest)
target_compile_definitions(wick_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  $<$<BOOL:${CMAKE_CROSSCOMPILING}>:WICK_TEST_EMULATED>)

file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM tests REPLACE "/.*" "" OUTPUT_VARIABLE suites)
list(REMOVE_DUPLICATES suites)
if(NOT WICK_MODELS)
  list(REMOVE_ITEM suites data models train conformance)
endif()
if(NOT WICK_MODELS OR NOT WICK_CLI)
  list(REMOVE_ITEM suites cli)
endif()

if(NOT WICK_CUDA OR NOT WICK_MODELS)
  list(REMOVE_ITEM suites gpu)
endif()
if(WICK_CUDA_EMULATED)
  set(label "emulated ")
else()
  list(REMOVE_ITEM suites emulation)
endif()
# The other suites would only repeat what they do in a CPU build.
if(WICK_CUDA)
  list(FILTER suites INCLUDE REGEX "^(conformance|emulation|gpu|ops)$")
endif()

foreach(suite ${suites})
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  wick_program(test-${suite} ${sources})
  target_link_libraries(test-${suite} PRIVATE wick_test_support)
  # A name with a semicolon or an unmatched bracket gets cut up on its way to ctest. It must fail, not run nothing.
  doctest_discover_tests(test-${suite} TEST_PREFIX "${label}${suite}: " WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    PROPERTIES SKIP_RETURN_CODE 77 FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()
if(TARGET test-cli)
  add_dependencies(test-cli wick-cli)
  target_compile_definitions(test-cli PRIVATE WICK_COMMAND="$<TARGET_FILE:wick-cli>")
endif()
if(TARGET test-emulation)
  wick_emulated(test-emulation)
  target_compile_options(test-emulation PRIVATE -O0)
  target_sources(test-ops PRIVATE ops/emulated/host_trips.cpp)
endif()
if(TARGET test-gpu)
  target_link_libraries(test-gpu PRIVATE PNG::PNG)
endif()
if(TARGET test-data)
  target_link_libraries(test-data PRIVATE JPEG::JPEG PNG::PNG ZLIB::ZLIB) # to encode its own images
endif()

# What the Python tests in interop/ run. Only the target interop-programs builds them.
if(WICK_MODELS)
  file(GLOB server CONFIGURE_DEPENDS interop/server/*.cpp)
  wick_program(interop-server ${server})
  wick_program(safetensors-copy interop/safetensors_copy.cpp)
  wick_program(data-tool interop/data_tool.cpp)
  wick_program(resnet-trace interop/resnet_trace.cpp)
  set(programs interop-server safetensors-copy data-tool resnet-trace)
  set_target_properties(${programs} PROPERTIES EXCLUDE_FROM_ALL ON)
  add_custom_target(interop-programs DEPENDS ${programs})
endif()

# These loops visit every element of the op table's tensors.
set_source_files_properties(support/check.cpp ops/array.cpp ops/trial.cpp PROPERTIES COMPILE_OPTIONS -O1)

if(WICK_CUDA)
  return()
endif()

if(WICK_BENCH)
  # Each benchmark checks its kernel's result and runs it once.
  add_test(NAME wick-bench COMMAND wick-bench --benchmark_min_time=0)
endif()

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.cpp)
foreach(example ${examples})
  cmake_path(GET example STEM name)
  wick_program(example-${name} ${example})
  add_test(NAME "examples: ${name}" COMMAND example-${name})
endforeach()
