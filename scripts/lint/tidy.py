"""Runs clang-tidy on the given C++ files, and remembers which inputs passed so as not to check them again."""

import argparse
import functools
import hashlib
import json
import shlex
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Earlier versions walk all of the standard library again for each file, and take twice as long.
TIDY = "clang-tidy-22"
CLANG = "clang++-22"

# Parsing the standard library is most of a file's time. Those of these groups that a source includes anyway, directly
# or not, are precompiled, so that no missing #include is hidden.
HEADER_GROUPS = [
    ["array", "cstdint", "memory", "optional", "string", "tuple", "vector", "functional", "map"],
    ["algorithm"],
    ["cmath"],
    ["filesystem"],
    ["nlohmann/json.hpp"],
]

# For the files that the build does not compile: fuzz targets and the programs of the package stage.
DEFAULT_COMMAND = ["c++", "-std=c++20", "-I.", "-Iinclude", "-Ibindings/torch/include"]


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def compile_commands(build: Path) -> dict[Path, list[str]]:
    """The compiler and flags of each source, with paths relative to the checkout so that clones share results."""
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = [word.replace(str(Path.cwd()), ".") for word in shlex.split(entry["command"])]
        # Without the precompiled header, a source that lacks an #include fails here.
        for i in reversed([i for i, word in enumerate(words) if word.endswith("/cmake_pch.hxx")]):
            del words[i - 1 : i + 1]
        # Warnings are the compiler's job, and clang would take GCC's flags for more than they mean. Those that shape
        # the machine code would keep files from sharing a precompiled header.
        flags = [word for word in words[: words.index("-o")] if not word.startswith(("-W", "-O", "-f"))]
        commands[Path(entry["file"]).resolve()] = flags
    return commands


@functools.cache
def digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def inputs_of(source: Path, command: list[str]) -> list[str]:
    """The files that the preprocessor reads."""
    return shlex.split(output_of([*command, "-M", str(source)]).replace("\\\n", " "))[1:]


class Preambles:
    """Precompiled headers, each made when it is first asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.Lock()

    def flags_for(self, command: list[str], inputs: list[str]) -> list[str]:
        def is_read(header: str) -> bool:
            return any(path.endswith(f"/{header}") for path in inputs)

        if not all(map(is_read, HEADER_GROUPS[0])) or any(word.startswith(("-m", "-include")) for word in command):
            return []
        if "-std=c++20" not in command:
            return []
        headers = [header for group in HEADER_GROUPS if all(map(is_read, group)) for header in group]
        text = "".join(f"#include <{header}>\n" for header in headers)
        path = self.folder / f"{hashlib.sha256(text.encode()).hexdigest()}.pch"
        with self.lock:
            if not path.exists():
                path.with_suffix(".h").write_text(text)
                options = ["-std=c++20", "-fpch-instantiate-templates", "-x", "c++-header"]
                output_of([CLANG, *options, str(path.with_suffix(".h")), "-o", str(path)])
        return ["-include-pch", str(path)]


def fingerprint(inputs: list[str], command: list[str], settings: str) -> str:
    """A hash of all that the result depends on. It takes the preprocessor's inputs whole, as comments matter too."""
    return hashlib.sha256(repr((settings, command, inputs)).encode() + b"".join(map(digest, inputs))).hexdigest()


def passes(source: Path, command: list[str], settings: str, cache: Path, preambles: Preambles) -> bool:
    inputs = inputs_of(source, command)
    passed = cache / fingerprint(inputs, command, settings)
    if passed.exists():
        return True
    tidy = [TIDY, "--quiet", "--config-file=.clang-tidy", str(source), "--", *command[1:]]
    tidy += preambles.flags_for(command, inputs)
    result = subprocess.run(tidy, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"{source}:\n{result.stdout or result.stderr}", flush=True)
        return False
    passed.touch()
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a folder with compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", type=Path, nargs="+", help="headers are checked through the sources that use them")
    args = parser.parse_args()

    args.cache.mkdir(parents=True, exist_ok=True)
    commands = compile_commands(args.build)
    settings = output_of([TIDY, "--version"]) + Path(".clang-tidy").read_text()
    sources = [file for file in args.files if file.suffix in (".cpp", ".cu")]

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(args.jobs) as pool:
        preambles = Preambles(Path(folder))

        def check(source: Path) -> bool:
            return passes(source, commands.get(source.resolve(), DEFAULT_COMMAND), settings, args.cache, preambles)

        failures = list(pool.map(check, sources)).count(False)
    if failures:
        sys.exit(f"clang-tidy objects to {failures} of {len(sources)} files")
    print(f"{len(sources)} files checked")


if __name__ == "__main__":
    main()
