"""Reads the names that wick's public headers declare, and keeps count of those that a test compares."""

import re
from collections import Counter
from pathlib import Path

import pytest

HEADERS = Path(__file__).parents[2] / "include/wick"
FUNCTION = r"(?:inline )?(?:const )?[\w:]+(?:<.*>)?&? (operator[^\w(]+|\w+)\("


def declared_in(text):
    """Each function, once for each overload, and each class."""
    space = re.search(r"^namespace wick(?:::(.*))? \{", text, re.MULTILINE)[1]
    functions = re.findall("^" + FUNCTION, text, re.MULTILINE)
    return [f"{space}::{name}" if space else name for name in functions] + re.findall(
        r"^class (\w+) [:{]", text, re.MULTILINE
    )


def declared():
    names = Counter()
    for pattern in ["ops/*.h", "attention.h", "autograd.h", "factories.h", "sparse.h", "nn/*.h", "optim/*.h"]:
        for path in HEADERS.glob(pattern):
            names.update(declared_in(path.read_text()))
    methods = re.search(
        r"^  // Autograd\.$(.*)^  // Further spellings", (HEADERS / "tensor.h").read_text(), re.M | re.S
    )[1]
    names.update(f"Tensor.{name}" for name in re.findall("^  " + FUNCTION, methods, re.MULTILINE))
    return names


def listed_ops():
    """The parameters of each op in WICK_OPS, as (type, name, whether it has a default)."""
    text = "".join(path.read_text() for path in sorted(HEADERS.glob("ops/*.h")))
    ops = {}
    for name in re.findall(r"\b(?:X|OWN)\((\w+)", text):
        parameters = re.search(rf"^\S.* {name}\(([^;]*)\);", text, re.MULTILINE)[1]
        found = re.findall(r"(?:const )?([\w:<>]+)&? (\w+)( = [^,]+)?(?:,|$)", parameters)
        ops[name] = [(kind, parameter, bool(default)) for kind, parameter, default in found]
    return ops


DECLARED = declared()
OPS = listed_ops()
COVERED = set()


def covers(*names):
    """Marks a test that compares these. conftest.py fails it unless each of their overloads gave it a result."""
    COVERED.update(names)
    return pytest.mark.covers(*names)
