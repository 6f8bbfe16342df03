"""Checks the comparisons themselves: that nothing public lacks one, and that they can fail."""

import importlib
import math
from collections import Counter
from pathlib import Path

import pytest
import torch

from tests.interop.compare import EXACT, RELATIVE, SCALED, check, compare
from tests.interop.headers import COVERED, DECLARED
from tests.interop.remote import wick

# Bases, whose subclasses are compared, and the types of arguments.
NOT_CALLED = {"Module", "Layer", "Conv", "BatchNorm", "Optimizer", "Context", "Slot", "NestedList"}
NOT_CALLED |= {"RecurrentModule", "Recurrent", "RecurrentCell"}
# PyTorch has none of these, or none like them. language_test.py compares them with Transformers and PEFT, but for the
# checkpoint, which must only leave the gradients as they are.
NOT_CALLED |= {"rotary_embedding", "autograd::checkpoint", "nn::parse_adapter_name", "Adapters", "AdapterRows"}
# They hold weights in another form. resnet_test.py and gguf_test.py compare the networks that use them.
NOT_CALLED |= {"FoldedConv", "CompactLayer"}
# It only leaves weights undrawn.
NOT_CALLED |= {"SkipGuard"}
# These give text of wick's own.
NOT_CALLED |= {"autograd::to_dot", "nn::summary"}


def test_every_public_function_and_class_is_compared():
    for path in Path(__file__).parent.glob("*_test.py"):
        if "covers" in path.read_text():
            importlib.import_module(f"tests.interop.{path.stem}")
    offered = Counter(wick.overloads())
    assert not [name for name, count in DECLARED.items() if offered[name] < count and name not in NOT_CALLED], (
        "server/ must offer each overload of these"
    )
    assert not DECLARED.keys() - COVERED - NOT_CALLED, "these need a row in cases_*.py, or a test that covers() them"
    assert not COVERED - offered.keys(), "the server does not know these"


def test_the_headers_are_understood():
    assert [DECLARED[name] for name in ["conv2d", "sort", "operator-", "Tensor.add_", "Tensor.split"]] == [
        1,
        1,
        2,
        2,
        1,
    ]
    assert {"BatchNorm2d", "AdamW", "nn::init::eye_", "optim::cosine_schedule", "Tensor.operator[]"} <= DECLARED.keys()


@pytest.mark.parametrize("accuracy", [EXACT, RELATIVE, SCALED])
def test_a_wrong_result_is_found(accuracy):
    right = torch.tensor([1.0, 2.0, math.inf, math.nan])
    check(right.clone(), right, accuracy=accuracy)
    wrong = [right * 1.0001, right.double(), right[None], right.nan_to_num(), right * math.nan, None, [right]]
    for result in wrong + [right.index_fill(0, torch.tensor(i), value) for i, value in [(0, math.inf), (2, 1), (3, 1)]]:
        with pytest.raises(AssertionError):
            check(result, right, accuracy=accuracy)


@pytest.mark.parametrize(("ours", "theirs", "message"), [(3, 0, "only wick refuses"), (0, 3, "only PyTorch refuses")])
def test_a_refusal_on_one_side_is_found(ours, theirs, message):
    def program(side):
        yield "sum", side.put(torch.ones(2)).sum(ours if side.is_wick else theirs)

    with pytest.raises(AssertionError, match=message):
        compare(program)
