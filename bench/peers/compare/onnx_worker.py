"""The worker for ONNX Runtime."""

import functools
from collections.abc import Callable

import onnxruntime

from bench.peers.compare.graph_work import Opened, graph_work
from bench.peers.compare.onnx_encoder import embedding, first_embedding
from bench.peers.compare.onnx_session import open_session
from bench.peers.compare.work import Arrays, Options, Work, serve


def open_plain(options: Options, inputs: Arrays) -> Opened:
    model = open_session(options)
    names = [output.name for output in model.get_outputs()]
    return lambda: model.run(names, inputs), lambda: dict(zip(names, model.run(names, inputs), strict=True))


def open_fixed(options: Options, inputs: Arrays) -> Opened:
    """It is told the sizes of the named dimensions, and the arrays are bound once, which spares it most of Python."""
    plain = open_session(options)
    sizes = {
        name: size
        for spec in plain.get_inputs()
        for name, size in zip(spec.shape, inputs[spec.name].shape, strict=True)
        if isinstance(name, str) and name != "?"
    }
    names = [output.name for output in plain.get_outputs()]
    outputs = dict(zip(names, plain.run(names, inputs), strict=True))
    model = open_session(options, sizes)
    binding = model.io_binding()
    for name, values in inputs.items():
        binding.bind_cpu_input(name, values)
    for name, values in outputs.items():
        values.fill(0)
        binding.bind_output(name, "cpu", 0, values.dtype, values.shape, values.ctypes.data)
    return lambda: model.run_with_iobinding(binding), lambda: outputs


def open_model(options: Options, inputs: Arrays) -> Opened:
    return (open_fixed if options.get("fixed") else open_plain)(options, inputs)


if __name__ == "__main__":
    graph = functools.partial(graph_work, open_model)
    works: dict[str, Callable[[Options, Arrays], Work]] = {
        "graph": graph,
        "resnet_inference": graph,
        "embedding": embedding,
        "first_embedding": first_embedding,
    }
    serve(works, lambda: str(onnxruntime.__version__))
