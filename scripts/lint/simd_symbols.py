"""Checks that the SIMD objects of a build folder hold no code that a CPU without their instructions could reach.

The linker keeps any one copy of a weak symbol, such as a std:: template, and static initializers run on every CPU.
"""

import json
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# The compiler's own hooks for unwinding, which hold no vector code.
HARMLESS = ("DW.ref.__gxx_personality_v0", "__clang_call_terminate")


def simd_objects(build: Path) -> Iterator[tuple[Path, str]]:
    """Each object file of the library that is compiled for an instruction set, and that set's name."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        isa = re.search(r"-DWICK_ISA=(\w+)", entry["command"])
        output = re.search(r" -o (CMakeFiles/wick_\S+)", entry["command"])
        if isa and output and not Path(entry["file"]).is_relative_to(Path.cwd() / "bench"):
            yield Path(entry["directory"], output[1]), isa[1]


def problems(path: Path, isa: str) -> Iterator[str]:
    listing = subprocess.run(
        ["nm", "--defined-only", "--demangle", path], check=True, stdout=subprocess.PIPE, text=True
    )
    for line in listing.stdout.splitlines():
        _, kind, name = line.split(maxsplit=2)
        shared = kind.isupper() or kind in "uvw"
        # A shared template is safe too when one of its arguments comes from the namespace.
        if shared and f"wick::kernels::{isa}::" not in name and name not in HARMLESS:
            yield f"{path.name}: {name} is outside wick::kernels::{isa} (see kernels/inline.h)"
        elif name.startswith("_GLOBAL__sub_I"):
            yield f"{path.name}: it has a static initializer"


def main() -> None:
    objects = list(simd_objects(Path(sys.argv[1])))
    if not objects and platform.machine() == "x86_64":
        sys.exit("found no SIMD object to check")
    found = [problem for path, isa in objects for problem in problems(path, isa)]
    if found:
        sys.exit("\n".join(found))
    print(f"{len(objects)} objects checked")


if __name__ == "__main__":
    main()
