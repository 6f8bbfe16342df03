# What the scripts share: messages, installing what is missing, and running CMake. Sourcing it enters the checkout.
# shellcheck shell=bash
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/../.."
root=$PWD
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

# With paths relative to the checkout, separate clones share one compiler cache.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
export CCACHE_SLOPPINESS=pch_defines,time_macros # without which it ignores what uses a precompiled header
export CCACHE_PCH_EXTSUM=1 # it reads the checksum that scripts/lib/cached writes, not 100 MB for each source

say() { printf '== %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }
launcher() { ! have ccache || echo "$root/scripts/lib/cached"; }

# fail MESSAGE [STATUS]
fail() {
  printf '%s: %s\n' "${0##*/}" "$1" >&2
  exit "${2:-1}"
}

# Whether a command, a /file, a <header> or a Python module (python:NAME) is there.
is_present() {
  case $1 in
    '<'*) printf '#if !__has_include(%s)\n#error\n#endif\n' "$1" | "${CXX:-c++}" -E -x c++ - >/dev/null 2>&1 ;;
    /*) [[ -e $1 ]] ;;
    python:*) python3 -c "import ${1#python:}" 2>/dev/null ;;
    *) have "$1" ;;
  esac
}

# require PACKAGE=PROBE...: installs each Debian package whose probe is_present() does not find.
require() {
  [[ -z ${WICK_NO_INSTALL:-} ]] || return 0
  local entry missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for entry in "$@"; do
    is_present "${entry#*=}" || missing+=("${entry%%=*}")
  done
  ((${#missing[@]})) || return 0

  if ! have apt-get || { ((EUID != 0)) && ! have sudo; }; then
    fail "please install these packages (Debian's names), or set WICK_NO_INSTALL=1 if you have them: ${missing[*]}"
  fi
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  say "Installing ${missing[*]}"
  # One unreachable source fails the update, though the others may well have the packages.
  [[ ${WICK_APT_UPDATED:-} ]] || "${apt[@]}" update >&2 || true
  export WICK_APT_UPDATED=1
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 || fail "could not install ${missing[*]}"
}

require_build_tools() {
  require "g++=${CXX:-c++}" cmake=cmake ninja-build=ninja 'libeigen3-dev=<eigen3/Eigen/Core>' \
    'nlohmann-json3-dev=<nlohmann/json.hpp>' 'libutf8proc-dev=<utf8proc.h>' 'libcli11-dev=<CLI/CLI.hpp>' \
    'libjpeg-dev=<jpeglib.h>' 'libpng-dev=<png.h>' 'zlib1g-dev=<zlib.h>' 'libcurl4-openssl-dev=<curl/curl.h>' \
    'libpcre2-dev=<pcre2.h>' 'libcpp-httplib-dev=<httplib.h>' pkg-config=pkg-config 'libssl-dev=<openssl/ssl.h>' \
    'libbrotli-dev=<brotli/decode.h>' 'libgloo-dev=<gloo/allreduce.h>' 'libwebp-dev=<webp/demux.h>' \
    'libsndfile1-dev=<sndfile.h>' 'libsoxr-dev=<soxr.h>' 'libprotozero-dev=<protozero/pbf_reader.hpp>'
}

# Sets `cuda_options` to what CMake needs for a CUDA build. cuDNN and NCCL may be only in Python's nvidia packages.
require_cuda() {
  local folder library headers=''
  [[ -z ${CUDA_HOME:-} ]] || PATH=$CUDA_HOME/bin:$PATH
  have nvcc || PATH=$PATH:/usr/local/cuda/bin
  have nvcc || fail "this needs the CUDA toolkit: put nvcc on the PATH, or set CUDA_HOME"
  cuda_options=(-DWICK_CUDA=ON "-DCMAKE_CUDA_COMPILER_LAUNCHER=$(launcher)")
  folder=$(nvcc --dryrun -x cu -c /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p')
  export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder/lib64
  for library in cudnn nccl; do
    folder=$("${WICK_PYTHON:-python3}" -c "import nvidia.$library as c; print(c.__path__[0])" 2>/dev/null) || continue
    headers+="$folder/include;"
    LD_LIBRARY_PATH+=:$folder/lib
  done
  cuda_options+=("-DCMAKE_INCLUDE_PATH=$headers")
}

# Sets `emulator_options` too: those of a build that runs the CUDA kernels on the CPU.
require_emulator() {
  require_cuda
  require "libboost-context-dev=/usr/lib/$(uname -m)-linux-gnu/libboost_context.so"
  # shellcheck disable=SC2034 # the callers read it
  emulator_options=("${cuda_options[@]}" -DWICK_CUDA_EMULATED=ON -DWICK_SERVE=OFF)
}

# Writes train.tsv and dev.tsv, with forms of regular Spanish verbs, into a folder.
write_spanish_verbs() {
  mkdir -p "$1"
  awk -v train="$1/train.tsv" -v dev="$1/dev.tsv" -f examples/spanish/conjugate.awk examples/spanish/verbs.txt
}

# configure NAME [CMAKE_OPTION...]: prepares build/NAME.
configure() {
  local name=$1
  shift
  cmake -S . -B "build/$name" -G Ninja --log-level=WARNING -DWICK_PRECOMPILE=ON \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(launcher)" "$@" >&2
}

# build NAME [TARGET...]: builds the targets, or everything, in build/NAME. It reports all files that fail.
build() {
  local name=$1
  shift
  cmake --build "build/$name" --parallel "$jobs" -- -k 0 "$@" >&2
}
