"""Compares sparse COO tensors with PyTorch's, and their gradients with those of the same dense computation."""

import torch

from tests.interop.case import gradients
from tests.interop.compare import EXACT, compare
from tests.interop.draw import DTYPES, FLOATS, trials
from tests.interop.headers import covers
from tests.interop.remote import wick


def entries(r, shape, sparse_dim):
    """The arguments of sparse_coo_tensor(), in no order and with repeated places."""
    count = r.size(17, empty=0.1)
    indices = torch.stack([r.indices([count], size) for size in shape[:sparse_dim]])
    return [r.lay_out(indices), r.tensor([count, *shape[sparse_dim:]]), shape]


def make(side, arguments):
    return (
        wick.sparse_coo_tensor(*arguments)
        if side.is_wick
        else torch.sparse_coo_tensor(*arguments, check_invariants=True)
    )


def state(side, x):
    return [x.is_sparse(), x.nnz(), x.is_coalesced()] if side.is_wick else [x.is_sparse, x._nnz(), x.is_coalesced()]


def parts(x):
    merged = x.coalesce()
    return [merged.indices(), merged.values(), x.to_dense()]


def dense_of(indices, values, shape):
    return torch.zeros(shape, dtype=values.dtype).index_put(tuple(indices), values, accumulate=True)


def leaves(side, values):
    return [x for x in values if side.get(x).requires_grad]


@covers(
    "sparse_coo_tensor",
    *(f"Tensor.{name}" for name in ["is_sparse", "to_dense", "coalesce", "is_coalesced", "indices", "values", "nnz"]),
)
def test_making_and_coalescing():
    def trial(r):
        shape = r.shape(1, 4, empty=0)
        arguments = r.shown = entries(r, shape, r.randint(1, len(shape)))
        arguments[0] = arguments[0] + r.pick(*[0] * 18, 1, -1)

        def program(side):
            placed = side.put(arguments)
            x = make(side, placed)
            yield "state", [state(side, x), state(side, x.coalesce())]
            yield "parts", parts(x)
            yield "copies", [parts(x.clone()), parts(x.detach()), parts(x.detach().to(dtype=torch.float64))[0]]
            yield "gradients", gradients(side, parts(x), leaves(side, placed[1:2]), "sparse")
            yield "indices before coalescing", x.indices()

        return "gradients" in compare(program, "sparse_coo_tensor")

    assert sum(trials("sparse_coo_tensor", 100, trial)) > 0


@covers("Tensor.to_sparse")
def test_from_dense():
    def trial(r):
        x = r.tensor(r.shape(0, 4))
        x = r.lay_out(x.detach() * r.mask(r.narrower(x.shape), 0.4)).requires_grad_(x.requires_grad)
        _, sparse_dim = r.shown = x, r.some(r.randint(0, x.dim() + 1))

        def program(side):
            placed = side.put(x)
            y = placed.to_sparse(*sparse_dim)
            yield "parts", [state(side, y), parts(y)], EXACT
            yield "gradients", gradients(side, y.values(), leaves(side, [placed]), "sparse")

        return "gradients" in compare(program, "to_sparse")

    assert sum(trials("to_sparse", 100, trial)) > 0


def test_arithmetic():
    def trial(r):
        shape = r.shape(1, 3, empty=0)
        sparse_dim = r.randint(1, len(shape))
        arguments = r.shown = [
            entries(r, shape, sparse_dim),
            entries(r, shape, sparse_dim),
            r.tensor(shape),
            r.randint(1, 3),
        ]

        def results(side, a, b, dense, alpha):
            if side.is_wick:
                return [a.add(b, alpha), a.sub(b, alpha), a * alpha, dense.add(a, alpha), dense.clone().sub_(b, alpha)]
            return [
                a.add(b, alpha=alpha),
                a.sub(b, alpha=alpha),
                a * alpha,
                dense.add(a, alpha=alpha),
                dense.clone().sub_(b, alpha=alpha),
            ]

        def program(side):
            first, second, *rest = side.put(arguments)
            found = results(side, make(side, first), make(side, second), *rest)
            yield "results", [[parts(y) for y in found[:3]], found[3:]]
            if not side.is_wick:
                found = results(side, dense_of(*first), dense_of(*second), *rest)
            yield (
                "gradients",
                gradients(side, [y.to_dense() for y in found], leaves(side, [first[1], second[1], rest[0]]), "sum"),
            )

        return "gradients" in compare(program, "sparse add")

    assert sum(trials("sparse add", 80, trial, dtypes=DTYPES[:-1])) > 0


def test_sparse_times_dense():
    def trial(r):
        rows, inner = r.size(), r.size()
        arguments = r.shown = [entries(r, [rows, inner], 2), r.tensor([inner + r.flip(0.05), *r.some(r.size(70))])]

        def program(side):
            sparse, dense = side.put(arguments)
            y = make(side, sparse).matmul(dense)
            yield "result", y
            yield (
                "gradients",
                gradients(
                    side, y if side.is_wick else dense_of(*sparse) @ dense, leaves(side, [sparse[1], dense]), "product"
                ),
            )

        return "gradients" in compare(program, "sparse matmul")

    assert sum(trials("sparse matmul", 60, trial, dtypes=FLOATS)) > 0
