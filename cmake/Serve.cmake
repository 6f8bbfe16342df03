# The server. Debian compiles cpp-httplib into a library, whose header must then see the options that it was compiled
# with; only pkg-config knows those. Elsewhere it is a header alone.
wick_layer(serve OpenSSL::Crypto)

find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(WICK_HTTPLIB QUIET cpp-httplib)
endif()
if(WICK_HTTPLIB_FOUND)
  target_compile_options(wick_serve PRIVATE ${WICK_HTTPLIB_CFLAGS})
  wick_needs(serve NAMES ${WICK_HTTPLIB_LIBRARIES} LINK ${WICK_HTTPLIB_LINK_LIBRARIES})
else()
  find_path(WICK_HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
  target_include_directories(wick_serve SYSTEM PRIVATE ${WICK_HTTPLIB_INCLUDE_DIR})
  target_compile_definitions(wick_serve PRIVATE CPPHTTPLIB_ZLIB_SUPPORT)
  wick_needs(serve)
endif()
