"""Builds programs from the same source on the real LibTorch and on wick::torch, and compares what they print."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from bench.peers.libtorch import ROOT, libtorch_folder, output_of
from tests.fixtures.make_libtorch_outputs import FOLDER, SOURCES, output_on_libtorch
from tests.interop.programs import run


def difference(expected, actual, folder):
    """What the comparison of the test suite objects to, if anything."""
    (folder / "expected").write_text(expected)
    command = ["awk", "-f", ROOT / "tests/torch/same_output.awk", folder / "expected", "-"]
    result = subprocess.run(command, input=actual, capture_output=True, text=True, check=False)
    return result.returncode and (result.stdout + result.stderr or "it fails")


@pytest.mark.parametrize("name", sorted(SOURCES))
def test_a_program_prints_the_same_on_both(name, tmp_path):
    theirs = output_on_libtorch(name)
    assert not difference(theirs, run(f"example-torch-{name}"), tmp_path)
    assert not difference(theirs, (FOLDER / f"{name}.txt").read_text(), tmp_path), "record the fixture again"


def test_a_wrong_output_is_found(tmp_path):
    right = "loss 0.5 -2e+03\ndone\n"
    assert not difference(right, "loss 0.50001 -2000.1\ndone\n", tmp_path)
    for old, new in [("0.5", "0.501"), ("0.5", "nan"), ("-2", "2"), ("loss", "gain"), ("done\n", ""), (right, "")]:
        assert difference(right, right.replace(old, new), tmp_path)
    assert difference(right, right + "more\n", tmp_path)


@pytest.mark.skipif(
    bool(torch.version.cuda) and not shutil.which("nvcc"),
    reason="the CMake package of a PyTorch that is built for CUDA needs the CUDA toolkit",
)
def test_one_build_has_both_libraries(tmp_path):
    build = tmp_path / "build"
    output_of("cmake", "--install", Path(os.environ["WICK_BIN"]).parent, "--prefix", tmp_path)
    # conda has LibTorch's CMake package in the environment, and a wheel beside the Python package.
    places = [Path(sys.prefix, "share/cmake/Torch"), libtorch_folder() / "share/cmake/Torch"]
    package = next(place for place in places if place.is_dir())
    options = [f"-DCMAKE_PREFIX_PATH={tmp_path};{sys.prefix}", f"-DTorch_DIR={package}"]
    # conda's LibTorch needs conda's libstdc++. A wheel's needs its own NCCL, which may be newer than the system's.
    folders = [Path(sys.prefix, "lib"), *libtorch_folder().parent.glob("nvidia/*/lib")]
    rpath = ":".join(map(str, folders))
    options.append(f"-DCMAKE_EXE_LINKER_FLAGS=-L{sys.prefix}/lib -Wl,-rpath,{rpath}")
    output_of("cmake", "-S", Path(__file__).parent / "both_torches", "-B", build, "-G", "Ninja", *options)
    output_of("cmake", "--build", build)
    assert output_of(build / "on-wick") == "wick cpu\n"
    assert output_of(build / "on-libtorch") == f"LibTorch {torch.__version__.split('+')[0]} cpu\n"
    assert "libc10" not in output_of("ldd", build / "on-wick")
