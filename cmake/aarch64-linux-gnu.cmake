# A toolchain file for Debian's aarch64 cross compiler, with qemu-user to run what it builds.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)

# GCC would otherwise note, for each function that passes an Eigen block, an ABI change from before version 10.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
