# The checks of `scripts/test package`. All that they build lies outside the checkout, in $outside, so that a path into
# the checkout cannot go unnoticed. Each program that they run trains a model, and fails unless it has learned.
# shellcheck shell=bash
# shellcheck source=scripts/lib/common.sh
[[ -n ${root:-} ]] || source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

optional='jpeg|png|webp|crypto|z\b|zlib|utf8proc|pcre2|gloo|(cpp-)?httplib|curl|sndfile|soxr|CLI|doctest|benchmark'
optional_libraries="(lib|-l)($optional)"

# lacks PATTERN COMPLAINT COMMAND...: fails if the command does, or if a line of its output matches.
lacks() {
  local output
  output=$("${@:3}") || fail "this failed: ${*:3}"
  if grep -E -m 5 -- "$1" <<<"${output//$outside/}" >&2; then fail "$2"; fi
}

# has PATTERN COMPLAINT COMMAND...
has() {
  local output
  output=$("${@:3}") || fail "this failed: ${*:3}"
  grep -qE -- "$1" <<<"$output" || fail "$2"
}

# configure_outside PROJECT BUILD_FOLDER [CMAKE_OPTION...]. Some compilers load each library that is named to them, and
# --no-as-needed makes all of them do so.
configure_outside() {
  cmake -S "$outside/programs/$1" -B "$2" -G Ninja --log-level=WARNING -Wno-dev --no-warn-unused-cli \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(launcher)" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--no-as-needed "${@:3}" >/dev/null
}

build_outside() {
  CCACHE_BASEDIR=$outside cmake --build "$1" --parallel "$jobs" >"$outside/log" || fail "$(cat "$outside/log")"
}

# Runs a program that uses the core alone.
run_core() {
  "$1" | tail -n 1
  lacks "$optional_libraries" "${1##*/} uses only the core, but loads more" ldd "$1"
}

# check_own_architecture PROGRAM: examples/gpt_neox.cpp, with the tokenizer in $outside/base.
check_own_architecture() {
  say "An architecture of the user's own"
  local model=$outside/neox text='The lamp burns low while the owl calls'
  "$1" new "$model"
  cp "$outside/base/tokenizer.json" "$model"
  echo "$text" >"$outside/lamp.txt"
  has '^the perplexity is [1-9]' "LoRA gives no score" "$1" lora "$model" "$outside/lamp.txt" "$model-adapter"
  "$1" generate "$model" "$text" >"$outside/bare.txt"
  "$1" generate "$model-adapter" "$text" >"$outside/adapted.txt"
  if cmp -s "$outside/bare.txt" "$outside/adapted.txt"; then fail "the adapter changes nothing"; fi
  has '^port [1-9]' "the server does not start" "$1" serve "$model-adapter" 0 </dev/null
  has 'neox::GptNeoX' "the program has no symbols" nm -C "$1"
  lacks 'Gpt2|Llama|Mistral|Qwen|Gemma' "a program links architectures that it does not name" nm -C "$1"
}

check_cmake_package() {
  say "find_package, from the .tar.gz"
  local build=$outside/installed answer
  configure_outside installed "$build" -DCMAKE_PREFIX_PATH="$1"
  build_outside "$build"
  run_core "$build/mlp"
  run_core "$build/regression"
  mkdir "$outside/base"
  "$build/language" "$outside/base"
  check_own_architecture "$build/gpt_neox"

  say "find_package, where no optional library can be found"
  local bare=(-DCMAKE_PREFIX_PATH="$1"
    -DCMAKE_FIND_ROOT_PATH="$outside/programs" -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY)
  answer=$(configure_outside installed "$outside/bare" "${bare[@]}" 2>&1) &&
    fail "a component lacks its libraries, but is found"
  [[ $answer == *libutf8proc* ]] || fail "the missing libraries are not named: $answer"
  configure_outside installed "$outside/bare" -DWITH_MODELS=OFF
  build_outside "$outside/bare"
  lacks "$optional_libraries" "these should not have been found" ninja -C "$outside/bare" -t commands
  run_core "$outside/bare/mlp"

  say "Plain C, with find_package"
  configure_outside c_only "$outside/c_only" -DCMAKE_PREFIX_PATH="$1"
  build_outside "$outside/c_only"
  "$outside/c_only/teach" "$outside/base" "$outside/adapter" | tail -n 1
  has '^ whale oil' "the command does not see what the C program taught" \
    "$1/bin/wick" generate "$outside/base" --adapter "$outside/adapter" --prompt 'The lamp burns' --temperature 0
}

# build_with_pkg_config PACKAGE SOURCE COMPILER...: makes $outside/program.
build_with_pkg_config() {
  local cflags libs
  read -ra cflags < <(pkg-config --cflags "$1")
  read -ra libs < <(pkg-config --libs "$1")
  (cd "$outside" && CCACHE_BASEDIR=$outside ccache "${@:3}" "${cflags[@]}" -c "programs/$2" -o program.o)
  "${@:3}" -Wl,--no-as-needed "$outside/program.o" "${libs[@]}" -o "$outside/program"
}

check_pkg_config() {
  say "pkg-config, from the .deb"
  local -x PKG_CONFIG_LIBDIR
  PKG_CONFIG_LIBDIR=$(find "$1" -name pkgconfig)
  local cxx=("${CXX:-c++}" -std=c++20)
  build_with_pkg_config wick mlp.cpp "${cxx[@]}"
  run_core "$outside/program"
  build_with_pkg_config wick-all mlp.cpp "${cxx[@]}"
  run_core "$outside/program"
  build_with_pkg_config wick-torch regression.cpp "${cxx[@]}"
  run_core "$outside/program"
  build_with_pkg_config wick-all language.cpp "${cxx[@]}"
  "$outside/program" "$outside/base"
  build_with_pkg_config wick-c teach.c "${CC:-cc}" -std=c99 -pedantic-errors -Wall -Wextra -Werror \
    "-Wl,-rpath,$(pkg-config --variable=libdir wick-c)"
  "$outside/program" "$outside/base" "$outside/adapter" | tail -n 1
  build_with_pkg_config wick-c-static tune_onnx.c "${CC:-cc}" -std=c99 -pedantic-errors -Wall -Wextra -Werror
  lacks "$optional_libraries" "tune_onnx loads more than it needs" ldd "$outside/program"
}

# check_bench_plugins PREFIX
check_bench_plugins() {
  say "Plug-ins for the installed wick-bench"
  local bench=$1/bin/wick-bench flags answer status=0
  configure_outside own_variant "$outside/own_variant" -DCMAKE_PREFIX_PATH="$1"
  build_outside "$outside/own_variant"
  has ' dot_products .* [0-9.]+x ' "the plug-in's variant is not timed" \
    "$bench" --load "$outside/own_variant/libown_variant.so" --shape 9x21x37 --threads 1 --seconds 0

  # This one calls wick's own kernels. With it go all of the headers, so that one which lacks another is noticed.
  read -ra flags < <(PKG_CONFIG_LIBDIR=$(find "$1" -name pkgconfig) pkg-config --cflags --libs wick-bench-plugin)
  find "$1/include/wick/bench-plugin" -name '*.h' -printf '#include "%P"\n' >"$outside/headers.cpp"
  "${CXX:-c++}" -std=c++20 -shared -fPIC "$outside"/{programs/variants,headers}.cpp "${flags[@]}" -o "$outside/wrong.so"
  answer=$("$bench" --load "$outside/wrong.so" gemm --shape 9x21x37 --variant one_element --check 2>&1) || status=$?
  [[ $status == 1 && $answer == *'WRONG: element 1 '* ]] || fail "a wrong variant is not found: $answer"
}

# check_debian_fields DEB PREFIX
check_debian_fields() {
  local field loaded file owner
  # A misspelt package would not be installed here.
  for field in Depends Recommends Suggests; do
    dpkg-checkbuilddeps -d "$(dpkg-deb --field "$1" $field)" /dev/null || fail "the .deb's $field is not met here"
  done
  loaded=$(readelf -d "$2/bin/wick" "$2"/lib*/libwick_c.so | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | sort -u)
  for file in ${loaded:?}; do
    owner=$(dpkg-query --search "*/$file" | cut -d : -f 1 | sed 's/+/\\+/g' | paste -sd '|')
    has "(^| )($owner)( |,|$)" "the .deb does not depend on the package of $file" dpkg-deb --field "$1" Depends
  done
}

cache_entries() { grep -E '^[^#/].*=' "$1/CMakeCache.txt" | sed "s|$1||" | sort; }

# The entries that wick has added to the cache of a parent, or changed.
new_cache_entries() { comm -13 <(cache_entries "$outside/alone") <(cache_entries "$1"); }

foreign_cache_entries() {
  local own='WICK_[A-Z0-9_]+:BOOL|WICK_SANITIZE(_SET)?:|wick_|Eigen3_DIR|nlohmann_json_DIR|CMAKE_HAVE_LIBC_PTHREAD'
  new_cache_entries "$1" | sed -E "/^($own|FIND_PACKAGE_MESSAGE|FETCHCONTENT_|URL:|CMAKE_NUMBER_OF_MAKEFILES)/d"
}

# command_for BUILD_FOLDER SOURCE
command_for() { ninja -C "$1" -t commands mlp | grep -E -- "-c .*/$2\$"; }

check_fetch_content() {
  say "FetchContent, from a git repository of the working tree"
  local repository=$outside/repository fetched=$outside/fetched
  mkdir "$repository"
  sources | tar -cf - -T - | tar -xf - -C "$repository"
  (
    cd "$repository"
    export GIT_CONFIG_GLOBAL=/dev/null
    git init --quiet --initial-branch=tested
    git add --all
    git -c user.name=test -c user.email= commit --quiet --message "The working tree"
  )
  local options=(-DURL="file://$repository" -DFETCHCONTENT_BASE_DIR="$fetched" -DWICK_WERROR=ON -DWICK_PRECOMPILE=ON)
  configure_outside parent "$outside/alone"
  configure_outside parent "$outside/fetching" "${options[@]}"
  lacks . "wick leaves these in its parent's cache" foreign_cache_entries "$outside/fetching"

  # Two folders below the sources, as build/release is, the paths are the same and so ccache has the objects. The
  # link gives the precompiled headers their usual paths too.
  local build=$fetched/wick-src/build/parent
  mkdir -p "$build/CMakeFiles"
  rm -rf "$fetched/wick-build/CMakeFiles"
  ln -s "$build/CMakeFiles" "$fetched/wick-build/CMakeFiles"
  configure_outside parent "$build" "${options[@]}"
  build_outside "$build"
  run_core "$build/mlp"
  run_core "$build/regression"

  lacks "$optional_libraries" "the core alone links these" ninja -C "$build" -t commands
  lacks "/usr/.*/($optional)" "the core alone includes these" ninja -C "$build" -t deps
  has ' -O3 ' "with no build type, the kernels are not optimized" command_for "$build" kernels/gemm/gemm.cpp
  lacks ' -[OWfmD]' "wick's flags reach its parent" command_for "$build" mlp.cpp
  has 'Total Tests: 0' "wick's tests reach its parent" ctest --test-dir "$build" --show-only
  cmake --install "$build" --prefix "$outside/nothing" >/dev/null
  [[ ! -e $outside/nothing ]] || fail "wick's install rules reach its parent"
  lacks '^(bin|compile_commands.json|CPack.*)$' "wick leaves these in its parent's build folder" ls "$build"

  say "add_subdirectory, in a debug build with -ffast-math"
  build=$outside/debug
  configure_outside parent "$build" -DFOLDER="$repository" -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS=-ffast-math
  has ' -fno-fast-math .*-O2 ' "the kernels are not optimized, or not IEEE" command_for "$build" kernels/gemm/gemm.cpp
  lacks ' -(O|fno-fast-math)' "wick's flags reach its parent" command_for "$build" mlp.cpp
}

check_packages() {
  outside=$(realpath "$(mktemp -d)")
  trap 'rm -rf "$outside"' EXIT
  cp -R tests/package "$outside/programs"
  cp examples/{gpt_neox.cpp,mlp.cpp,teach.c,tune_onnx.c} "$outside/programs"
  cp -R examples/kernels/own_variant tests/bench/wrong/variants.cpp "$outside/programs"
  cp --parents tests/support/byte_tokenizer.h "$outside/programs"

  say "cpack"
  cpack --config build/release/CPackConfig.cmake -B "$outside/packages" -G 'TGZ;DEB' >/dev/null
  mkdir "$outside/tar"
  tar -xzf "$outside"/packages/wick-*.tar.gz -C "$outside/tar" --strip-components=1
  dpkg-deb --extract "$outside"/packages/wick_*.deb "$outside/deb"
  cmake --install build/release --strip --prefix "$outside/install" >/dev/null
  diff -rq "$outside/install" "$outside/tar" || fail "the .tar.gz differs from an installation"
  diff -rq "$outside/install" "$outside/deb/usr" || fail "the .deb differs from an installation"
  rm -rf "$outside/install" "$outside/packages/_CPack_Packages"
  if grep -rlIF "$root" "$outside/tar"; then fail "these files of the package name the checkout"; fi
  check_debian_fields "$outside"/packages/wick_*.deb "$outside/deb/usr"

  check_cmake_package "$outside/tar"
  check_bench_plugins "$outside/tar"
  check_pkg_config "$outside/deb"
  check_fetch_content
  rm -rf "$outside"
}
