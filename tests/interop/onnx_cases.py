"""Builds small ONNX graphs, and holds wick's results for them against ONNX Runtime's or another oracle's.

    check(tmp_path, [one_node("Add", a, Weight(b), opset=13), one_node("Det", a).by(reference)])

`check` writes the cases as folders in the form of ONNX's node tests, and runs onnx-cases once on all of them.
"""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import onnxruntime

import onnx
from onnx import helper, numpy_helper


def runtime(model, inputs):
    """The oracle by default: ONNX Runtime, with none of its rewrites."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def reference(model, inputs):
    """ONNX's own evaluator, for the operators and types that ONNX Runtime lacks."""
    from onnx.reference import ReferenceEvaluator  # slow to import

    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, inputs)


@dataclass(frozen=True)
class Weight:
    """An input of one_node() that is stored in the model."""

    values: np.ndarray


@dataclass(frozen=True)
class Case:
    title: str
    model: onnx.ModelProto = field(repr=False)
    runs: list = field(repr=False)  # the inputs of each run, by name
    oracle: Callable = runtime
    verdict: str = "passed"
    reason: str = ""

    def by(self, oracle):
        return replace(self, oracle=oracle)

    def gives(self, *outputs):
        return self.by(lambda model, inputs: outputs)

    def then(self, *inputs):
        """Adds a run of the same opened model, on other values or shapes."""
        return replace(self, runs=[*self.runs, dict(zip(self.runs[0], map(np.asarray, inputs), strict=True))])

    def is_refused(self, reason):
        """Opening the model must fail, with a message that holds `reason`."""
        return replace(self.gives(), verdict="refused", reason=reason)

    def stops(self, reason):
        """The same for running it."""
        return replace(self.gives(), verdict="failed", reason=reason)


def make_node(type_name, inputs, outputs, **attributes):
    """helper.make_node(), where a type with a dot has a domain, and an array is a tensor."""
    domain, _, name = type_name.rpartition(".")
    attributes = {k: numpy_helper.from_array(v) if isinstance(v, np.ndarray) else v for k, v in attributes.items()}
    return helper.make_node(name, inputs, outputs, domain=domain or None, **attributes)


def describe(name, values):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), [None] * values.ndim)


def graph(nodes, inputs, outputs, weights=None, *, opset=21, title=None):
    """`inputs` and `weights` are arrays by name, and `outputs` names. Every size of an input may vary."""
    inputs = {name: np.asarray(values) for name, values in inputs.items()}
    body = helper.make_graph(
        nodes,
        "case",
        [describe(name, values) for name, values in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in (weights or {}).items()],
    )
    domains = sorted({node.domain for node in nodes} - {""})
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
    model = helper.make_model(body, opset_imports=opsets, ir_version=10)
    return Case(title or " ".join(node.op_type for node in nodes), model, [inputs])


def one_node(type_name, *arguments, opset=21, outputs=1, **attributes):
    """An argument is an array, a Weight, or None to leave it out. `outputs` is a count, or names with "" for gaps."""
    names = ["" if argument is None else f"x{i}" for i, argument in enumerate(arguments)]
    given = {name: argument for name, argument in zip(names, arguments, strict=True) if name}
    weights = {name: np.asarray(x.values) for name, x in given.items() if isinstance(x, Weight)}
    inputs = {name: np.asarray(x) for name, x in given.items() if name not in weights}
    results = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    shapes = ", ".join(f"{x.dtype}{list(x.shape)}" for _, x in sorted((inputs | weights).items()))
    node = make_node(type_name, names, results, **attributes)
    title = f"{type_name}-{opset}({shapes}) {attributes or ''}"
    return graph([node], inputs, [name for name in results if name], weights, opset=opset, title=title)


def write(case, folder):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for number, inputs in enumerate(case.runs):
        try:
            outputs = [np.asarray(values) for values in case.oracle(case.model, inputs)]
        except Exception as error:
            raise AssertionError(f"the oracle has no answer for {case.title}: {error}") from None
        data = folder / f"test_data_set_{number}"
        data.mkdir(parents=True)
        for kind, arrays in (("input", inputs.values()), ("output", outputs)):
            for i, values in enumerate(arrays):
                (data / f"{kind}_{i}.pb").write_bytes(numpy_helper.from_array(values).SerializeToString())
    for i, output in enumerate(model.graph.output):
        known = i < len(outputs)
        output.type.tensor_type.elem_type = describe("", outputs[i]).type.tensor_type.elem_type if known else 1
    onnx.save(model, folder / "model.onnx")


def run_folder(folder, *flags):
    """Runs onnx-cases, and gives the verdict and the reason of each case by its name."""
    program = Path(os.environ["WICK_BIN"]) / "onnx-cases"
    result = subprocess.run([program, folder, *map(str, flags)], capture_output=True, text=True, check=False)
    assert result.returncode in (0, 1), f"onnx-cases ended with {result.returncode} after {result.stdout[-200:]}"
    lines = [line.split(" ", 2) for line in result.stdout.splitlines()[:-1]]
    return {name: (verdict, reason) for verdict, name, reason in lines}


def check(folder, cases, *, rtol=1e-5, atol=1e-6, of_largest=0.0):
    """Types, shapes and integers must be equal, floats within atol + rtol |expected| + of_largest max |expected|."""
    cases = {f"{number:05}": case for number, case in enumerate(cases)}
    assert cases
    for name, case in cases.items():
        write(case, folder / name)
    verdicts = run_folder(folder, "--rtol", rtol, "--atol", atol, "--of-largest", of_largest)
    faults = [
        f"{name} {case.title}: {' '.join(verdicts[name])}"
        for name, case in cases.items()
        if verdicts[name][0] != case.verdict or case.reason not in verdicts[name][1]
    ]
    assert not faults, f"{len(faults)} of {len(cases)} cases in {folder}:\n" + "\n".join(faults)
