"""Runs clang-tidy on the given C++ files, and remembers which inputs passed so as not to check them again."""

import argparse
import functools
import hashlib
import json
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from preambles import LIBRARY_GROUPS, Preambles, inputs_of, output_of

# Earlier versions walk all of the standard library again for each file, and take twice as long.
TIDY = "clang-tidy-22"

# For the files that the build does not compile: fuzz targets and the programs of the package stage.
DEFAULT_COMMAND = ["c++", "-std=c++20", "-I.", "-Iinclude", "-Ibindings/torch/include"]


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
        preambles = Preambles(Path(folder), LIBRARY_GROUPS)

        def check(source: Path) -> bool:
            return passes(source, commands.get(source.resolve(), DEFAULT_COMMAND), settings, args.cache, preambles)

        failures = list(pool.map(check, sources)).count(False)
    if failures:
        sys.exit(f"clang-tidy objects to {failures} of {len(sources)} files")
    print(f"{len(sources)} files checked")


if __name__ == "__main__":
    main()
