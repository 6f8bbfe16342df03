"""Builds the same programs on LibTorch and on wick::torch, and prints their sizes, times and memory as a table."""

import argparse
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
RELEASE = ("-O3", "-DNDEBUG")  # what CMake gives a Release build


@dataclass(frozen=True)
class Library:
    """The flags that its CMake target gives a program."""

    name: str
    flags: tuple[str, ...]

    def build(self, source: Path, program: Path, options: tuple[str, ...] = RELEASE) -> None:
        compiler = os.environ.get("CXX", "c++")
        command = [compiler, "-std=c++20", *options, str(source), "-o", str(program), *self.flags]
        subprocess.run(command, check=True, env={**os.environ, "CCACHE_DISABLE": "1"})


def libtorch_folder() -> Path:
    """That of this Python's PyTorch."""
    spec = importlib.util.find_spec("torch")
    assert spec is not None and spec.origin is not None, "this Python has no PyTorch"
    return Path(spec.origin).parent


def libtorch() -> Library:
    folder = libtorch_folder()
    # A wheel has the headers beside the package, and conda in the environment.
    include = next(path for path in (folder / "include", Path(sys.prefix, "include")) if (path / "torch").is_dir())
    lib = (folder / "lib/libtorch_cpu.so").resolve().parent
    headers = (f"-isystem{include}", f"-isystem{include}/torch/csrc/api/include")
    return Library("LibTorch", (*headers, f"-L{lib}", f"-Wl,-rpath,{lib}", "-ltorch", "-ltorch_cpu", "-lc10"))


def wick(build: Path) -> Library:
    headers = (f"-isystem{ROOT}/include", f"-isystem{ROOT}/bindings/torch/include")
    return Library("wick::torch", (*headers, f"-L{build}", "-lwick_torch", "-lwick", "-pthread", "-Wl,--gc-sections"))


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def shipped_bytes(program: Path) -> int:
    """The program with the shared libraries that it loads, but for the C and C++ runtimes."""
    runtimes = ("libc.", "libm.", "libdl.", "librt.", "libutil.", "libpthread.", "libgcc_s.", "libstdc++.")
    lines = [line.split() for line in output_of("ldd", program).splitlines() if "=>" in line]
    files = {Path(words[2]).resolve() for words in lines if not words[0].startswith(runtimes)}
    return sum(file.stat().st_size for file in (program, *files))


def peak_bytes(program: Path) -> int:
    # A child of this process would start out with Python's own peak.
    result = subprocess.run(["/usr/bin/time", "--format=%M", program], check=True, capture_output=True, text=True)
    return int(result.stderr.split()[-1]) * 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/compare-libtorch", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder with libwick.a and libwick_torch.a")
    parser.add_argument("--rounds", type=int, default=5, help="how many runs each median is of")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["WICK_NUM_THREADS"] = str(args.threads)
    libraries = [wick(args.build), libtorch()]
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    with tempfile.TemporaryDirectory() as folder:
        programs = {library: Path(folder, f"program-{i}") for i, library in enumerate(libraries)}
        for name in ("MLP", "CNN"):
            for library, program in programs.items():
                print(f"Building the {name} on {library.name}", file=sys.stderr)
                start = time.perf_counter()
                library.build(ROOT / f"examples/torch/{name.lower()}.cpp", program)
                samples[f"{name}: compile and link, s"][library.name].append(time.perf_counter() - start)
                output_of("strip", program)
                samples[f"{name}: stripped, with its libraries, MB"][library.name].append(shipped_bytes(program) / 1e6)
            for _ in range(args.rounds):
                for library, program in programs.items():
                    samples[f"{name}: peak memory, MB"][library.name].append(peak_bytes(program) / 1e6)
                    start = time.perf_counter()
                    output_of(program)
                    samples[f"{name}: from start to exit, ms"][library.name].append(1e3 * (time.perf_counter() - start))

        for library, program in programs.items():
            print(f"Building the workloads on {library.name}", file=sys.stderr)
            library.build(ROOT / "bench/peers/libtorch_speed.cpp", program)
        for _ in range(args.rounds):
            for library, program in programs.items():
                for line in output_of(program, str(args.threads)).splitlines():
                    workload, milliseconds = line.split("\t")
                    samples[f"{workload}, ms"][library.name].append(float(milliseconds))

    print(f"| With {args.threads} threads | wick::torch | LibTorch | Ratio |\n|---|---:|---:|---:|")
    for row, values in samples.items():
        ours, theirs = (statistics.median(values[library.name]) for library in libraries)
        print("|", row, *(f"| {float(format(x, '.3g')):g}" for x in (ours, theirs, ours / theirs)), "|")


if __name__ == "__main__":
    main()
