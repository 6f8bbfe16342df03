"""Compares printed tensors with PyTorch's, character for character, but for the names of dtypes and gradients."""

import re

import pytest
import torch

from tests.interop import sparse_test
from tests.interop.compare import compare
from tests.interop.draw import trials
from tests.interop.remote import wick


@pytest.fixture(autouse=True)
def wicks_names(monkeypatch):
    """The names are changed before PyTorch breaks the lines, since their lengths decide where it does."""
    add_suffixes = torch._tensor_str._add_suffixes

    def renamed(text, suffixes, *args, **options):
        suffixes = [re.sub(r"<\w+Backward\d>", "<clone>", suffix.replace("torch.", "")) for suffix in suffixes]
        return add_suffixes(text, suffixes, *args, **options)

    monkeypatch.setattr(torch._tensor_str, "_add_suffixes", renamed)


def text_of(side, x):
    return wick.to_string(x) if side.is_wick else repr(x)


def test_dense():
    def trial(r):
        x = r.tensor(
            r.pick(r.shape(0, 2), r.shape(), [r.pick(2, 7, 30, 1200), *r.some(r.pick(1, 6, 7, 50), r.pick(2, 8))])
        )
        scale = r.pick(1, 1, 2, 100, 10**4, 10**8, 1e-2, 1e-5) if x.is_floating_point() or x.dtype == torch.int64 else 1
        x = r.shown = (x.detach() * scale).to(x.dtype).requires_grad_(x.requires_grad and r.flip())

        def program(side):
            yield "text", [text_of(side, side.put(x)), text_of(side, side.put(x).clone())]

        assert compare(program)

    trials("print", 400, trial, extremes=True)


def test_sparse():
    def trial(r):
        shape = r.shape(1, 3, empty=0)
        indices, values, _ = r.shown = sparse_test.entries(r, shape, r.randint(1, len(shape)))

        def program(side):
            yield "text", text_of(side, sparse_test.make(side, side.put([indices, values.detach(), shape])))

        assert compare(program)

    trials("print sparse", 100, trial, extremes=True)
