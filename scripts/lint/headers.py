"""Checks that each of the given public headers compiles alone."""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from preambles import CLANG, LIBRARY_GROUPS, Preambles, inputs_of

GROUPS = [*LIBRARY_GROUPS[:1], ["wick/tensor.h"], ["wick/ops.h"], ["torch/types.h"], ["torch/detail/layer.h"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eigen", required=True, help="the folder of Eigen's headers")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("headers", type=Path, nargs="+")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(args.jobs) as pool:
        preambles = Preambles(Path(folder), GROUPS)

        def compiles(header: Path) -> bool:
            flags = ["-std=c++20", "-Iinclude", "-x", "c++"]
            flags += ["-Ibindings/torch/include"] if header.parts[0] == "bindings" else []
            flags += ["-isystem", args.eigen] if header.name == "eigen.h" else []
            flags += preambles.flags_for(flags, inputs_of(header, [CLANG, "-w", *flags]))
            command = [CLANG, *flags, "-fsyntax-only", "-"]
            return subprocess.run(command, input=f'#include "{header}"\n', text=True).returncode == 0

        failed = [
            str(h) for h, passed in zip(args.headers, pool.map(compiles, args.headers), strict=True) if not passed
        ]
    if failed:
        sys.exit(f"these headers do not compile alone: {' '.join(failed)}")
    print(f"{len(args.headers)} headers checked")


if __name__ == "__main__":
    main()
