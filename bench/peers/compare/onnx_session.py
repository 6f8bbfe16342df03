"""Opens a row's model in ONNX Runtime, with the settings that all rows share."""

import onnxruntime

from bench.peers.compare.work import Options


def open_session(options: Options, sizes: dict[str, int] | None = None) -> onnxruntime.InferenceSession:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options["threads"]
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    settings.add_session_config_entry("session.set_denormal_as_zero", "1")
    for name, size in (sizes or {}).items():
        settings.add_free_dimension_override_by_name(name, size)
    return onnxruntime.InferenceSession(options["onnx"], settings, providers=["CPUExecutionProvider"])
