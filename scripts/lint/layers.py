"""Checks that each of the given C++ files includes only what its layer may use."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath

# A layer may use the rows above its own, but not its neighbours.
ROWS = [
    ["kernels"],
    ["runtime"],
    ["nn", "optim", "data"],
    ["formats", "dist"],
    ["models", "onnx"],
    ["train", "serve"],
    ["bindings", "cli"],
]
ROW_OF = {layer: number for number, row in enumerate(ROWS) for layer in row}
# These stand beside the layers and may use them all.
BESIDE = ("tests", "bench", "examples")
# The public headers: wick's own, and those of wick::torch.
PUBLIC = ("include/", "bindings/torch/include/")
# These show what a user can do, so they see what a user sees.
FAMILIES = ("models/text/", "models/vision/", "models/speech/whisper")
PUBLIC_ONLY = (*PUBLIC, *FAMILIES, "examples/", "tests/compatibility/v", "tests/conformance/", "tests/package/")
# But these are for kernel engineers, who work inside the checkout, or are the interface of a task as well.
INSIDERS = ("examples/kernels/", "models/vision/image_network")
# What these two may include beside the C++ library.
EXCEPTIONS = {"include/wick/c.h": ("stddef.h", "stdint.h"), "include/wick/eigen.h": ("Eigen/Core",)}

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)([>"])')


def layer_of(path: PurePath) -> str:
    """A public header belongs to the layer that it or its folder is named after, and otherwise to the runtime."""
    if path.parts[0] != "include":
        return path.parts[0]
    if str(path) in ("include/wick/models/hub.h", "include/wick/models/peft.h"):
        return "formats"
    name = path.parts[2].removesuffix(".h")
    if name in (
        "dtype",
        "epilogue",
        "error",
        "weight_type",
    ):  # the public headers that kernels need, which know no Tensor
        return "kernels"
    if name in ("c", "eigen"):  # nothing else in the library may depend on these
        return "bindings"
    if name == "wick":  # gathers the whole core
        return "models"
    return name if name in ROW_OF else "runtime"


def objection(source: PurePath, name: str, quoted: bool) -> str | None:
    """Why `source` may not include `name`, if it may not."""
    if ".." in name:
        return "name it from the top of the checkout or of include/"
    target = next((path for top in (*PUBLIC, "") if (path := Path(top, name)).is_file()), None)
    if target is None:
        if name in EXCEPTIONS.get(str(source), ()):
            return None
        if str(source).startswith(PUBLIC) and not re.fullmatch(r"[a-z_]+", name):
            return "a public header uses only wick's own and the C++ library's"
        return "name it from the top of the checkout or of include/" if quoted else None

    user, used = layer_of(source), layer_of(target)
    sees_public_only = str(source).startswith(PUBLIC_ONLY) and not str(source).startswith(INSIDERS)
    if sees_public_only and not str(target).startswith(PUBLIC) and not user == used == "tests":
        return "this folder uses the public API alone"
    if user in BESIDE or user == used or ROW_OF.get(used, len(ROWS)) < ROW_OF[user]:
        return None
    return f"{user} may not use {used}"


def problems(source: Path) -> Iterator[str]:
    if layer_of(source) not in (*ROW_OF, *BESIDE):
        yield f"{source}: its folder is in no layer"
        return
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), start=1):
        include = INCLUDE.match(line)
        if include and (reason := objection(source, include[1], quoted=include[2] == '"')):
            yield f"{source}:{number}: {include[1]}: {reason}"


def main() -> None:
    found = [problem for name in sys.argv[1:] for problem in problems(Path(name))]
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
