"""The worker for ONNX Runtime."""

import onnxruntime

from bench.peers.compare.onnx_encoder import embedding, first_embedding
from bench.peers.compare.work import Arrays, Options, Work, seconds, serve


def resnet_inference(options: Options, inputs: Arrays) -> Work:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options["threads"]
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    settings.add_session_config_entry("session.set_denormal_as_zero", "1")
    model = onnxruntime.InferenceSession(options["onnx"], settings, providers=["CPUExecutionProvider"])
    results: Arrays = {}
    return Work(lambda: seconds(lambda: results.update(logits=model.run(None, inputs)[0])), lambda: results)


if __name__ == "__main__":
    works = {"resnet_inference": resnet_inference, "embedding": embedding, "first_embedding": first_embedding}
    serve(works, lambda: str(onnxruntime.__version__))
