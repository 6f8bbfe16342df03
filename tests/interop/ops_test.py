"""Compares each row of the tables with PyTorch, first with good arguments and then with spoiled ones."""

import dataclasses
import functools

import pytest
import torch

from tests.interop import cases_elementwise, cases_indexing, cases_network, cases_reduction, cases_spatial, cases_tensor
from tests.interop.case import run, spoil
from tests.interop.cases_declared import declared_case
from tests.interop.compare import compare, gather
from tests.interop.draw import trials
from tests.interop.headers import DECLARED, OPS, covers
from tests.interop.remote import wick

TABLES = [cases_elementwise, cases_reduction, cases_indexing, cases_tensor, cases_network, cases_spatial]
CASES = {case.name: case for table in TABLES for case in table.CASES}
# The two libraries draw other masks, so random_test.py compares what these do on average.
RANDOM = {"dropout", "dropout2d"}
CASES |= {name: declared_case(name) for name in OPS if name not in CASES and name not in RANDOM}
# A method that has no row of its own shares that of the function.
for name, case in list(CASES.items()):
    if f"Tensor.{name}" in DECLARED:
        CASES.setdefault(f"Tensor.{name}", dataclasses.replace(case, name=f"Tensor.{name}"))


def compare_call(case, arguments, draw):
    draw.shown = arguments
    ours = functools.partial(wick.call, case.name.removeprefix("Tensor"))
    return compare(lambda side: run(case, ours if side.is_wick else case.reference, arguments, draw, side), case.name)


@pytest.mark.parametrize("case", [pytest.param(case, id=name, marks=covers(name)) for name, case in CASES.items()])
def test_op(case):
    done = trials(case.name, 80, lambda draw: compare_call(case, case.arguments(draw), draw), extremes=case.extremes)
    assert sum("result" in steps for steps in done) >= len(done) / 4, "too few trials had a result to compare"
    differentiable = sum("differentiable" in steps for steps in done)
    assert sum("gradients" in steps for steps in done) >= differentiable / 5, "too few trials had a gradient to compare"


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_spoiled_arguments(case):
    def trial(draw):
        arguments = spoil(case.arguments(draw), draw)
        draw.layout, draw.notes["gradients"] = "mixed", False
        # Given an empty tensor, PyTorch often returns before it checks the rest.
        if all(x.numel() > 0 for x in gather(arguments, torch.Tensor)):
            compare_call(case, arguments, draw)

    trials(f"spoiled {case.name}", 50, trial, dtypes=[torch.float64, torch.float32, torch.int64])
