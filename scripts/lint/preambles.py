"""Precompiled headers for clang, which hold only what a file includes anyway, so that no missing #include is hidden."""

import hashlib
import shlex
import subprocess
import threading
from pathlib import Path

CLANG = "clang++-22"

# Parsing these is most of a file's time. A file gets each group that it includes whole, directly or not.
LIBRARY_GROUPS = [
    ["array", "cstdint", "memory", "optional", "string", "tuple", "vector", "functional", "map"],
    ["algorithm"],
    ["cmath"],
    ["filesystem"],
    ["nlohmann/json.hpp"],
]


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def inputs_of(source: Path, command: list[str]) -> list[str]:
    """The files that the preprocessor reads, starting with the source."""
    return shlex.split(output_of([*command, "-M", str(source)]).replace("\\\n", " "))[1:]


class Preambles:
    """Makes each when it is first asked for. A file that lacks the first of the groups gets none."""

    def __init__(self, folder: Path, groups: list[list[str]]) -> None:
        self.folder = folder
        self.groups = groups
        self.lock = threading.Lock()

    def flags_for(self, command: list[str], inputs: list[str]) -> list[str]:
        def is_read(header: str) -> bool:
            return any(path.endswith(f"/{header}") for path in inputs[1:])

        if not all(map(is_read, self.groups[0])) or any(word.startswith(("-m", "-include")) for word in command):
            return []
        if "-std=c++20" not in command:
            return []
        headers = [header for group in self.groups if all(map(is_read, group)) for header in group]
        text = "".join(f"#include <{header}>\n" for header in headers)
        path = self.folder / f"{hashlib.sha256(text.encode()).hexdigest()}.pch"
        with self.lock:
            if not path.exists():
                path.with_suffix(".h").write_text(text)
                options = ["-std=c++20", "-Iinclude", "-Ibindings/torch/include", "-fpch-instantiate-templates"]
                output_of([CLANG, *options, "-x", "c++-header", str(path.with_suffix(".h")), "-o", str(path)])
        return ["-include-pch", str(path)]
