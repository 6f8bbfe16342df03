"""Holds ONNX's branches, loops, sequences and optional values against ONNX Runtime."""

from itertools import product

import numpy as np

from onnx import TensorProto, helper
from tests.interop.onnx_cases import check, graph, make_node

FLOAT, INT, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def body(nodes, inputs, outputs):
    """`inputs` and `outputs` list (name, type) or (name, type, shape)."""

    def described(values):
        return [helper.make_tensor_value_info(name, dtype, *(shape or [None])) for name, dtype, *shape in values]

    return helper.make_graph(nodes, "body", described(inputs), described(outputs))


def test_branches_and_loops(tmp_path):
    twice = body([make_node("Add", ["x", "x"], ["a"])], [], [("a", FLOAT)])
    turned = body([make_node("Transpose", ["x"], ["b"])], [], [("b", FLOAT)])
    branch = make_node("If", ["c"], ["y"], then_branch=twice, else_branch=turned)
    cases = [graph([branch], {"c": True, "x": X}, ["y"], opset=11).then(False, X).then(True, X + 1)]

    # Each step adds the outer x, and the outer list says whether another follows.
    nodes = [make_node("Add", ["sum", "x"], ["next"]), make_node("Gather", ["list", "step"], ["more"])]
    nodes += [make_node("Identity", ["sum"], ["before"])]
    inputs = [("step", INT, []), ("goes", BOOL, []), ("sum", FLOAT)]
    steps = body(nodes, inputs, [("more", BOOL, []), ("next", FLOAT), ("before", FLOAT, X.shape)])
    for trips, start, listed in [
        (0, True, 3),
        (2, True, 3),
        (9, True, 3),
        (9, False, 3),
        (-1, True, 3),
        (2500, True, 2600),
    ]:
        given = {"trips": trips, "start": start, "x": X, "list": np.arange(listed + 1) < listed}
        for names in (["trips", "start"], ["", "start"], ["trips", ""]):
            loop = make_node("Loop", [*names, "x"], ["last", "all"], body=steps)
            case = graph([loop], given, ["last", "all"], opset=13, title=f"Loop {names} {trips} {start}")
            if names[1] or trips <= listed:
                cases += [case.then(1, True, X + 1, given["list"])]
            else:  # the body's condition does not count here, though ONNX Runtime obeys it
                cases += [case.stops("index 4 is out of range")]
    check(tmp_path, cases, rtol=0, atol=0)


def test_scans(tmp_path):
    nodes = [make_node("Add", ["sum", "slice"], ["next"]), make_node("Concat", ["next", "other"], ["both"], axis=0)]
    steps = body(nodes, [("sum", FLOAT), ("slice", FLOAT), ("other", FLOAT)], [("next", FLOAT), ("both", FLOAT)])
    cases = []
    for axis, onto, backwards, prepends in product((0, 1, -1), (0, 1, -1), (0, 1), (0, 1)):
        scan = make_node(
            "Scan",
            ["start", "x", "x"],
            ["last", "all"],
            body=steps,
            num_scan_inputs=2,
            scan_input_axes=[axis, axis],
            scan_input_directions=[backwards, 0],
            scan_output_axes=[onto],
            scan_output_directions=[prepends],
        )
        cases += [graph([scan], {"start": X.take(0, axis), "x": X}, ["last", "all"], opset=11)]
    check(tmp_path, cases, rtol=0, atol=0)


def test_sequences(tmp_path):
    def joined(nodes, inputs, **attributes):
        ends = [make_node("ConcatFromSequence", ["s"], ["y"], **attributes), make_node("SequenceLength", ["s"], ["n"])]
        return graph([*nodes, *ends], {"x": X, **inputs}, ["y", "n"])

    rows = make_node("SplitToSequence", ["x"], ["rows"], axis=1, keepdims=0)
    cases = [joined([make_node("SplitToSequence", ["x"], ["s"], axis=-1)], {}, axis=a, new_axis=1) for a in (-4, -1, 2)]
    for split in (3, [1, 0, 3]):
        cases += [joined([make_node("SplitToSequence", ["x", "split"], ["s"], axis=2)], {"split": split}, axis=-1)]
    for at, names in product((-3, -1, 0, 2), (["at"], [])):
        insert = make_node("SequenceInsert", ["rows", "new", *names], ["s"])
        cases += [joined([rows, insert], {"at": at, "new": -X[:, 0]}, axis=0)]
        cases += [joined([rows, make_node("SequenceErase", ["rows", *names], ["s"])], {"at": np.int32(at)}, axis=0)]
        cases += [graph([rows, make_node("SequenceAt", ["rows", "at"], ["y"])], {"x": X, "at": at}, ["y"])]
    added = body([make_node("Add", ["a", "b"], ["c"])], [("a", FLOAT), ("b", FLOAT)], [("c", FLOAT)])
    for other in ("rows", "x"):
        mapped = make_node("SequenceMap", ["rows", other], ["s"], body=added)
        cases += [joined([rows, mapped], {"x": X[:, :2]}, axis=0)]
    cases += [
        joined([make_node("SequenceConstruct", ["x", "x"], ["s"])], {}, axis=1),
        joined([make_node("SequenceEmpty", [], ["e"]), make_node("SequenceInsert", ["e", "x"], ["s"])], {}, axis=0),
        joined([make_node("SequenceEmpty", [], ["s"])], {}, axis=0).stops("no tensor to join"),
        joined([rows, make_node("SequenceErase", ["rows", "at"], ["s"])], {"at": 3}, axis=0).stops("no position 3"),
    ]
    check(tmp_path, cases, rtol=0, atol=0)


def test_optional_values(tmp_path):
    full = make_node("Optional", ["x"], ["o"])
    empty = make_node("Optional", [], ["o"], type=helper.make_tensor_type_proto(FLOAT, None))
    has, get = make_node("OptionalHasElement", ["o"], ["y"]), make_node("OptionalGetElement", ["o"], ["y"])
    cases = [graph(nodes, {"x": X}, ["y"]) for nodes in ([full, has], [empty, has], [full, get])]
    check(tmp_path, [*cases, graph([empty, get], {"x": X}, ["y"]).stops("is empty")], rtol=0, atol=0)
