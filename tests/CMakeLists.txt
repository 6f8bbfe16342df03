# One test program for each folder of *_test.cpp files, named test-<folder>.
find_package(doctest REQUIRED)

# The code under test is in the library, so optimizing the tests themselves would only lengthen the build.
add_compile_options(-O0)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(wick_test_support STATIC ${support})
wick_configure(wick_test_support)
target_link_libraries(wick_test_support PUBLIC wick::wick doctest::doctest)
target_compile_definitions(wick_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM tests REPLACE "/.*" "" OUTPUT_VARIABLE suites)
list(REMOVE_DUPLICATES suites)
foreach(suite ${suites})
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  wick_program(test-${suite} ${sources})
  target_link_libraries(test-${suite} PRIVATE wick_test_support)
  add_test(NAME ${suite} COMMAND test-${suite} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
