# Builds and runs the programs that were written against each release. Each is given the folder of its release.
wick_program(record-compatibility compatibility/record/main.cpp)

file(GLOB releases CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/v*)
foreach(release ${releases})
  cmake_path(GET release FILENAME version)
  set(programs program.cpp wick::wick torch_program.cpp wick::torch program.c wick::c)
  while(programs)
    list(POP_FRONT programs source library)
    string(MAKE_C_IDENTIFIER ${version}_${source} name)
    # They get what a user's program gets, and none of wick's own settings.
    add_executable(${name} ${release}/${source})
    target_link_libraries(${name} PRIVATE ${library})
    add_test(NAME "compatibility: ${version}/${source}" COMMAND ${name} ${release})
  endwhile()
  if(WICK_CLI)
    add_test(NAME "compatibility: ${version}/commands.sh" COMMAND ${release}/commands.sh $<TARGET_FILE:wick-cli>)
  endif()
endforeach()
