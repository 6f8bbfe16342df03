# The wick command.
find_package(CLI11 2.1 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
wick_program(wick-cli ${sources})
set_target_properties(wick-cli PROPERTIES OUTPUT_NAME wick)
target_link_libraries(wick-cli PRIVATE CLI11::CLI11)
set_source_files_properties(serve.cpp PROPERTIES COMPILE_DEFINITIONS WICK_HAS_SERVER=$<BOOL:${WICK_SERVE}>)
# Nothing here is hot, and CLI11 is slow to optimize.
target_compile_options(wick-cli PRIVATE $<${WICK_RELEASE}:-O1>)
wick_precompile(wick-cli fast)
if(NOT WICK_SERVE)
  target_sources(wick-cli PRIVATE ${PROJECT_SOURCE_DIR}/serve/defaults.cpp) # the flags of `serve` are still parsed
endif()
