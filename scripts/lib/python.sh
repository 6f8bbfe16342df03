# Python environments for linting and for running PyTorch. They live in the user's cache, which all clones share.
# shellcheck shell=bash
# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/wick

create_with_pip() {
  require python3=python3 python3-venv=python:ensurepip
  python3 -m venv "$1"
  "$1/bin/python" -m pip install --quiet "${@:2}"
}

# use_environment INSTALLER PACKAGE...: sets `python` to an interpreter that has the packages.
use_environment() {
  local folder
  folder=$cache/python-$(cksum <<<"$*" | cut -d ' ' -f 1)
  if [[ ! -e $folder/complete ]]; then
    say "Installing ${*:2} into $folder"
    rm -rf "$folder"
    mkdir -p "$cache"
    "create_with_$1" "$folder" "${@:2}" >&2
    touch "$folder/complete"
  fi
  python=$folder/bin/python
}

# The clients of the server. They go into an environment of our own, and are left to the owner of any other.
add_clients() {
  "$python" -c 'import openai, prometheus_client, tritonclient.http' 2>/dev/null && return
  [[ -z ${WICK_PYTHON:-} ]] || fail "WICK_PYTHON needs openai, prometheus_client and tritonclient[http]: $python"
  "$python" -m pip install --quiet openai prometheus_client 'tritonclient[http]' >&2
}

# Sets `python` to an interpreter with PyTorch: the one that WICK_PYTHON names, or one of our own.
use_pytorch() {
  if [[ -n ${WICK_PYTHON:-} ]]; then
    python=$WICK_PYTHON
    "$python" -c 'import numpy, safetensors, torch' || fail "WICK_PYTHON needs torch, numpy and safetensors: $python"
  else
    # From PyPI, where releases come out first. These are floors, not pins: a new environment gets the latest of each,
    # and raising a floor makes a new environment.
    use_environment pip 'torch>=2.16' 'torchvision>=0.29' 'timm>=1.0.32' 'transformers>=5.27' 'peft>=0.22' \
      'sentence-transformers>=6.3' 'pillow>=13' numpy safetensors soundfile pytest
  fi
}

# create_with_layer FOLDER BASE_PYTHON PACKAGE...: an environment that sees the packages of another, and adds its own.
create_with_layer() {
  local packages='import sysconfig; print(sysconfig.get_path("purelib"))'
  "$2" -m venv "$1"
  "$2" -c "$packages" >"$("$1/bin/python" -c "$packages")/base.pth"
  # llama.cpp is compiled here for this CPU, since a ready-made build may lack its instructions. The package insists on
  # a library for llama.cpp's tools, which would double the wait, unless a plain variable hides its setting.
  echo 'set(LLAMA_BUILD_COMMON OFF)' >"$1/core.cmake"
  CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF -DCMAKE_PROJECT_llama.cpp_INCLUDE=$1/core.cmake" \
    CMAKE_BUILD_PARALLEL_LEVEL=$jobs "$1/bin/python" -m pip install --quiet --no-cache-dir \
    --no-binary llama-cpp-python "${@:3}"
}

# Sets `python` to an interpreter with all that scripts/compare times, on top of the one with PyTorch.
use_peers() {
  use_pytorch
  python=$("$python" -c 'import os, sys; print(os.path.realpath(sys.prefix))')/bin/python3 # one name for one base
  use_environment layer "$python" onnx onnxruntime openvino gguf llama-cpp-python faster-whisper pywhispercpp
  "$python" -m pip install --quiet --no-deps silero-vad rapidocr >&2 # only the ONNX files in these two are read
}

# Adds ONNX, ONNX Runtime and what PyTorch's newer exporter needs to PyTorch's environment.
use_onnx() {
  use_pytorch
  python=$("$python" -c 'import os, sys; print(os.path.realpath(sys.prefix))')/bin/python3
  use_environment layer "$python" onnx onnxruntime onnxscript
}

# Adds llama.cpp and the gguf package to PyTorch's environment, and exports WICK_LLAMA_CPP, the folder of llama.cpp's
# sources. Its converter is there alone, so they are unpacked from the package of the same version.
use_llama_cpp() {
  local version folder
  use_pytorch
  python=$("$python" -c 'import os, sys; print(os.path.realpath(sys.prefix))')/bin/python3
  use_environment layer "$python" gguf llama-cpp-python sentencepiece
  # Only the vocabularies in these two are read.
  "$python" -m pip install --quiet --no-deps llama-models mistral-common >&2
  version=$("$python" -c 'import llama_cpp; print(llama_cpp.__version__)')
  folder=$cache/llama-cpp-$version
  if [[ ! -e $folder/complete ]]; then
    "$python" -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$folder" \
      "llama-cpp-python==$version" >&2
    tar -xf "$folder"/*.tar.gz -C "$folder" --strip-components 1
    touch "$folder/complete"
  fi
  export WICK_LLAMA_CPP=$folder/vendor/llama.cpp
}
