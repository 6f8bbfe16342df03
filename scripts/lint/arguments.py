"""Checks that no function in the given headers has a plain bool beside a number: include/wick/strict.h says why."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

FUNCTION = re.compile(r"(\w+)\(((?:[^();]|\([^()]*\))*)\)")
PLAIN_FLAG = re.compile(r"\bbool \w")
PLAIN_NUMBER = re.compile(r"\b(u?int\w*|size_t|float|double)>? \w")
NUMBER = re.compile(PLAIN_NUMBER.pattern + r"|\b(Shape&|Scalar|strict::(Int|Double)) \w")


def objections(header: Path) -> Iterator[str]:
    text = re.sub(r"//.*|(?s:\n private:.*?\n};)", "", header.read_text())
    for name, parameters in FUNCTION.findall(text):
        if PLAIN_FLAG.search(parameters) and NUMBER.search(parameters):
            yield f"{header}: {name}() would take a number for its flag; declare that as strict::Bool"
        # A number that comes after all flags cannot get one of them by a missing argument.
        elif PLAIN_NUMBER.search(parameters.rpartition("strict::Bool")[0]):
            yield f"{header}: {name}() would take a flag for a number; declare that as strict::Int or strict::Double"


def main() -> None:
    found = [objection for name in sys.argv[1:] for objection in objections(Path(name))]
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
