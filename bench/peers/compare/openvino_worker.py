"""The worker for OpenVINO."""

import functools
import sys
from typing import Any

from bench.peers.compare.graph_work import Opened, graph_work
from bench.peers.compare.work import Arrays, Options, serve

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or the import below reports each use
import openvino  # noqa: E402


def open_model(options: Options, inputs: Arrays) -> Opened:
    """For these shapes alone, and in float32: left to itself, it takes bfloat16 on a CPU that has it."""
    core: Any = openvino.Core()
    model = core.read_model(options["onnx"])
    model.reshape({name: list(values.shape) for name, values in inputs.items()})
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    compiled = core.compile_model(model, "CPU", settings | {"INFERENCE_NUM_THREADS": options["threads"]})
    request = compiled.create_infer_request()
    for name, values in inputs.items():
        request.get_tensor(name).data[...] = values
    return (
        lambda: request.infer(share_outputs=True),
        lambda: {output.any_name: request.get_tensor(output).data for output in compiled.outputs},
    )


if __name__ == "__main__":
    graph = functools.partial(graph_work, open_model)
    serve({"graph": graph, "resnet_inference": graph}, lambda: str(openvino.__version__).partition("-")[0])
