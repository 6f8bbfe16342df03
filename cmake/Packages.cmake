# What cpack makes of an installation: a .tar.gz and, where Debian's tools are, a .deb.
set(CPACK_PACKAGE_VERSION ${PROJECT_VERSION})
set(CPACK_PACKAGE_VENDOR "The wick authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "small deep-learning runtime for C++ and C")
set(CPACK_PACKAGE_DESCRIPTION "wick trains and runs neural networks inside other programs. This package holds
its libraries, their headers, the wick command and wick-bench.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
string(TOLOWER wick-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_PACKAGE_FILE_NAME)
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_GENERATOR TGZ)
find_program(WICK_DPKG_SHLIBDEPS dpkg-shlibdeps)
# dpkg knows the libraries of this machine's architecture alone.
if(WICK_DPKG_SHLIBDEPS AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# It depends on what the command and libwick_c.so load. The rest is for downloads, audio, and libwick.a's optional parts.
if(TARGET wick_c)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
endif()
set(recommended "")
if(WICK_MODELS)
  list(APPEND recommended libcurl4 ca-certificates libsndfile1 libsoxr0
    libutf8proc-dev libpcre2-dev libjpeg-dev libpng-dev libwebp-dev zlib1g-dev libssl-dev)
endif()
if(WICK_GLOO)
  list(APPEND recommended libgloo-dev)
endif()
if(WICK_NAMES_serve)
  list(APPEND recommended libcpp-httplib-dev)
endif()
list(JOIN recommended ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libeigen3-dev)

include(CPack)
