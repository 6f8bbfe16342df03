"""The worker for ONNX Runtime."""

import onnxruntime

from bench.peers.compare.onnx_encoder import embedding, first_embedding
from bench.peers.compare.onnx_session import open_session
from bench.peers.compare.work import Arrays, Options, Work, seconds, serve


def resnet_inference(options: Options, inputs: Arrays) -> Work:
    model = open_session(options)
    results: Arrays = {}
    return Work(lambda: seconds(lambda: results.update(logits=model.run(None, inputs)[0])), lambda: results)


if __name__ == "__main__":
    works = {"resnet_inference": resnet_inference, "embedding": embedding, "first_embedding": first_embedding}
    serve(works, lambda: str(onnxruntime.__version__))
