"""Checks that each test which the given table of pitfalls names is in the file that its row links to."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LINK = re.compile(r"\]\(([^)]+)\)")
NAME = re.compile(r"`([^`]+)`")
# A doctest case, with or without a fixture, or a pytest function.
TEST = re.compile(r'^(?:TEST_CASE(?:_FIXTURE)?\((?:\w+,)?\s*"(.*?)"|def (test_\w+)\()', re.MULTILINE)


def tests_in(path: Path) -> set[str]:
    return {case or function for case, function in TEST.findall(path.read_text(encoding="utf-8"))}


def objections(row: str, folder: Path) -> Iterator[str]:
    """A row has a fault, its files and its tests. The first test is in the first file, and so on."""
    cells = row.strip().strip("|").split("|")
    links, names = (LINK.findall(cells[1]), NAME.findall(cells[2])) if len(cells) == 3 else ([], [])
    if not names or len(links) != len(names):
        yield "a row needs three cells, with at least one test and a link for each"
        return
    for link, name in zip(links, names, strict=True):
        if not (folder / link).is_file():
            yield f"there is no file {link}"
        elif name not in tests_in(folder / link):
            yield f'{link} has no test "{name}"'


def problems(table: Path) -> Iterator[str]:
    lines = enumerate(table.read_text(encoding="utf-8").splitlines(), start=1)
    rows = [(number, line) for number, line in lines if line.startswith("|")][2:]  # after the head and its rule
    if not rows:
        yield f"{table}: there is no table"
    for number, row in rows:
        for reason in objections(row, table.parent):
            yield f"{table}:{number}: {reason}"


def main() -> None:
    found = list(problems(Path(sys.argv[1])))
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
