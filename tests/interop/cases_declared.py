"""The case of an op that has none of its own, made from its declaration."""

import torch
import torch.nn.functional as F

from tests.interop.case import Case
from tests.interop.headers import OPS


def argument(r, shape, kind, name):
    match kind.removeprefix("strict::").lower(), name:
        case "tensor", _:
            return r.tensor(shape)
        case "int64_t" | "int", "dim":
            return r.dim(len(shape))
        case "double" | "scalar", _:
            return r.pick(0.5, 1.0, 2.0)
        case "bool", _:
            return r.flip()
    raise NotImplementedError(f"no {kind} {name} can be guessed, so this op needs a case in cases_*.py")


def declared_case(name):
    """PyTorch's function of that name gets tensors of one shape, and any dimension, flag or small positive number."""

    def arguments(r):
        shape = r.shape(1)
        drawn = [(argument(r, shape, kind, parameter), has_default) for kind, parameter, has_default in OPS[name]]
        return [x for x, has_default in drawn if not has_default] + [
            *r.some(*(x for x, has_default in drawn if has_default))
        ]

    return Case(name, getattr(F, name, None) or getattr(torch, name), arguments)
