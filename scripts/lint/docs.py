"""Checks the given Markdown pages: their links, the source files that they name, and the code that some of them show.

In the README, the tour and the page on debugging, each C++ block must stand in a file under examples/, but for its
indentation. A line of `// ...` stands for lines that are left out.
"""

import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

QUOTING = ("README.md", "docs/debugging.md", "docs/tour/")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")
SOURCE = re.compile(r"`((\w+)/[\w/.-]*(?:\.(?:h|cpp|cu|c|py|sh|md)|/))`")


def prose_of(page: Path) -> str:
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def unindented(code: str) -> str:
    return "\n" + "\n".join(line.strip() for line in code.strip().splitlines()) + "\n"


@functools.cache
def examples() -> list[str]:
    files = [path for path in Path("examples").rglob("*") if path.suffix in (".h", ".cpp", ".cu")]
    return [unindented(path.read_text(encoding="utf-8")) for path in files]


def is_from_an_example(code: str) -> bool:
    pattern = ".*".join(re.escape(piece) + "(?=\n)" for piece in unindented(code)[:-1].split("\n// ..."))
    return any(re.search(pattern, example, re.DOTALL) for example in examples())


def problems(page: Path) -> Iterator[str]:
    for target, anchor in LINK.findall(prose_of(page)):
        path = page.parent / target if target else page
        if not path.exists():
            yield f"there is no {target}"
        elif anchor and anchor not in anchors_of(path):
            yield f"{path} has no heading for #{anchor}"
    for path, top in SOURCE.findall(prose_of(page)):
        if top != "build" and Path(top).is_dir() and not Path(path).exists():
            yield f"there is no {path}"
    if str(page).startswith(QUOTING):
        for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
            if language == "cpp" and not is_from_an_example(code):
                yield f"no example has the code that starts with: {code.splitlines()[0]}"


def main() -> None:
    found = [f"{name}: {problem}" for name in sys.argv[1:] for problem in problems(Path(name))]
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
