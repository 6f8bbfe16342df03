"""Checks that the public declarations in the given headers have comments.

A declaration is public if it stands in a namespace not named `detail`, or in the public or protected part of a public
class. It is a type, an alias, a function, a constructor, a constant or a field. These need no comment: what is deleted
or defaulted, destructors, overrides, forward declarations, friend classes, using-declarations, members defined
outside their class, macros, enumerators, and the nameless enums that list the values of a C type.

Any other has a comment if one of these holds:

1. `///` lines stand directly above it, or a `///<` on its last line.
2. It follows a declaration of the same name that has a comment, as an overload does.
3. The `///` lines that head its run name it, as name() or `name`. A run is a list of declarations with no other line
   between them.
4. It lies between `/// @{` and `/// @}`, and `///` lines stand directly above the `/// @{`. Such a family is one run.

In bindings/torch/, whose reference is LibTorch's documentation, the rule is coarser. A class or struct in a namespace
needs a comment of its own. Free functions, and the macros that define layers, need one at the head of their paragraph,
which is the lines between two blank ones. Members, aliases and constants need none.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

COARSE = "bindings/torch/"
OPEN, CLOSE = "/// @{", "/// @}"

# Comments, preprocessor lines and literals come first, so that no token is found inside them.
TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|^[ ]*\#(?:\\\n|[^\n])*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])+'|(\d[\w'.]*|\w+|::|->|\S)""",
    re.DOTALL | re.MULTILINE,
)
CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
ACCESS = ("public", "protected", "private")
# These match a declaration's tokens, joined by spaces.
CLASS = re.compile(r"(?:typedef |inline constexpr )?(class|struct|union) (\w+)")
EXEMPT = re.compile(
    r"= (delete|default) ;$|\boverride\b|^(virtual )?~|^(friend )?(class|struct) \w+ ;$|^using (?!\w+ =)|^enum \{"
    r"|^[^(=]*:: \w+ \(|^static_assert\b|^TORCH_MODULE\b|^;$"
)


@dataclass
class Declaration:
    name: str
    first: int  # its lines, counted from 0
    last: int
    kind: str  # "class", "function" or "other"
    is_member: bool
    is_exempt: bool


def after_brackets(words: list[str], start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    depth = 0
    for position in range(start, len(words)):
        depth += (words[position] == words[start]) - (words[position] == CLOSERS[words[start]])
        if depth == 0:
            return position + 1
    return len(words)


def outline(words: list[str]) -> str:
    """A declaration without what could pass for its name: template parameters and arguments, attributes and so on."""
    kept: list[str] = []
    position = 0
    while position < len(words):
        word, before = words[position], kept[-1] if kept else ""
        is_argument = word == "<" and before.isidentifier() and before != "operator" and "=" not in kept
        if is_argument or (word == "(" and before in ("requires", "decltype")) or word == "[":
            position = after_brackets(words, position)
            if before in ("template", "requires"):
                kept.pop()
        else:
            kept.append(word)
            position += 1
    return " ".join(kept)


def name_and_kind(text: str) -> tuple[str, str]:
    if match := re.search(r"\boperator (\( \)|[^(]*)", text):
        return "operator" + (match[1].replace(" ", "") or "[]"), "function"
    if (match := CLASS.match(text)) and "{" in text:
        return match[2], "class"
    if match := re.match(r"[^=(]*\( \* (\w+) \)|enum (?:class )?(\w+)", text):
        return match[1] or match[2], "other"
    match = re.search(r"(\w+) ([({=;])", text)
    return (match[1], "function" if match[2] == "(" else "other") if match else (text, "other")


class Parser:
    """Finds the public declarations of a header."""

    def __init__(self, text: str) -> None:
        self.words: list[str] = []
        self.lines: list[int] = []
        line = offset = 0
        for match in TOKEN.finditer(text):
            line, offset = line + text.count("\n", offset, match.start()), match.start()
            if match[1]:
                self.words.append(match[1])
                self.lines.append(line)

    def extent(self, start: int) -> tuple[int, int | None]:
        """The position after the declaration at `start`, and that of its first brace."""
        words, position, brace = self.words, start, None
        is_scope = "namespace" in words[start : start + 2] and words[start] != "using" or words[start] == "extern"
        while position < len(words) and words[position] != ";":
            if words[position] == "(":
                position = after_brackets(words, position)
            elif words[position] == "{":
                brace = brace or position
                position = after_brackets(words, position)
                is_function = name_and_kind(outline(words[start : brace + 1]))[1] == "function"
                if is_scope or (is_function and words[position : position + 1] not in ([","], ["{"])):
                    return position, brace
            else:
                position += 1
        return position + 1, brace

    def scope(self, start: int, stop: int, is_member: bool = False, is_public: bool = True) -> Iterator[Declaration]:
        while start < stop:
            if self.words[start] in ACCESS:
                is_public = self.words[start] != "private"
                start += 2
                continue
            end, brace = self.extent(start)
            text = outline(self.words[start : end if brace is None else brace + 1])
            if brace is not None and re.match(r"(inline )?namespace\b|extern \{", text):
                if "detail" not in text.split():
                    yield from self.scope(brace + 1, end - 1)
            elif is_public:
                name, kind = name_and_kind(text)
                last = self.lines[brace] if kind == "class" and brace else self.lines[min(end, stop) - 1]
                yield Declaration(name, self.lines[start], last, kind, is_member, bool(EXEMPT.search(text)))
                if kind == "class" and brace:
                    inside = brace + 1, after_brackets(self.words, brace) - 1
                    yield from self.scope(*inside, is_member=True, is_public=not text.startswith("class"))
            start = end


def comment_above(lines: list[str], number: int) -> str:
    """The text of the `///` lines directly above a line."""
    text = ""
    while number > 0 and re.match(r"///($| )", line := lines[number - 1]) and line != CLOSE:
        text = ("" if line == OPEN else line[3:]) + text
        number -= 1
    return text.strip()


def undocumented(lines: list[str], declarations: list[Declaration]) -> Iterator[tuple[int, str]]:
    heading, in_family, documented_name, last = "", False, "", -1
    for declaration in declarations:
        name, first = declaration.name, declaration.first
        if first > last + 1:
            heading, documented_name = comment_above(lines, first), ""
            in_family = lines[first - 1] == OPEN
            has_own = bool(heading)
        else:
            has_own = False
        last = declaration.last
        if in_family and lines[last + 1] != CLOSE and (not lines[last + 1] or lines[last + 1].startswith(("//", "}"))):
            yield last, f"the family that holds {name} must end with {CLOSE}"
        if declaration.kind == "class":  # its comment is not that of its members
            heading, in_family = "", False
        has_own = has_own or bool(re.search(r"///< *\S", lines[last]))
        is_named = f"`{name}`" in heading or re.search(rf"(?<!\w){re.escape(name)}\(", heading)
        if has_own or is_named or name == documented_name or (in_family and heading):
            documented_name = "" if declaration.kind == "class" else name
        elif not declaration.is_exempt:
            yield first, f"{name} has no comment"


def undocumented_coarsely(lines: list[str], declarations: list[Declaration]) -> Iterator[tuple[int, str]]:
    reported = set()
    for declaration in declarations:
        if declaration.is_member or declaration.is_exempt or declaration.kind == "other":
            continue
        top = declaration.first
        if declaration.kind == "class":
            if not comment_above(lines, top):
                yield top, f"{declaration.name} has no comment"
            continue
        while top > 0 and lines[top - 1]:
            top -= 1
        if top not in reported and not any(line.startswith("/// ") for line in lines[top : declaration.first]):
            reported.add(top)
            yield declaration.first, f"{declaration.name} has no comment, nor has its paragraph"


def problems(header: Path) -> Iterator[str]:
    text = header.read_text(encoding="utf-8")
    lines = [*(line.strip() for line in text.splitlines()), ""]
    parser = Parser(text)
    check = undocumented_coarsely if COARSE in header.as_posix() else undocumented
    for number, reason in check(lines, list(parser.scope(0, len(parser.words)))):
        yield f"{header}:{number + 1}: {reason}"


def main() -> None:
    found = [problem for name in sys.argv[1:] for problem in problems(Path(name))]
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
