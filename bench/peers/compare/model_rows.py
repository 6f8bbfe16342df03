"""The rows that run ResNet-18, GPT-2 and Whisper."""

import math
from dataclasses import replace

from bench.peers.compare import model_files as files
from bench.peers.compare.kernel_rows import CHANNELS_LAST, EAGER
from bench.peers.compare.row import Limit, Row, Shape, Side, Store, with_both_mallocs
from bench.peers.compare.speech_rows import speech_rows
from bench.peers.compare.work import Options

RESNET_FLOPS = 2 * 1.814e9  # for one image, of which the first convolution has the second figure
STEM_FLOPS = 2 * 0.118e9
DECODED = 32  # tokens in a run, after a prompt of 16


def resnet_rows() -> list[Row]:
    def one_image(store: Store) -> Options:
        return files.resnet18(store) | {"inputs": store.save({"images": store.normal((1, 3, 224, 224))})}

    def batch(store: Store) -> Options:
        inputs = {"images": store.normal((16, 3, 224, 224)), "labels": store.random.integers(1000, size=16)}
        return files.resnet18(store) | {"inputs": store.save(inputs)}

    inference = Row(
        "model/resnet18/image",
        "ResNet-18, one image",
        "resnet_inference",
        one_image,
        [Side("onnx", "ONNX Runtime"), Side("openvino", "OpenVINO")],
        1.5,
        flops=RESNET_FLOPS,
        winograd=True,
    )
    pytorch = [EAGER, CHANNELS_LAST, Side("pytorch", "PyTorch, frozen", {"frozen": True})]
    training = Row(
        "model/resnet18/training",
        "ResNet-18, a training step of 16",
        "resnet_training",
        batch,
        [*with_both_mallocs("PyTorch"), CHANNELS_LAST],
        1.5,
        flops=16 * (3 * RESNET_FLOPS - STEM_FLOPS),  # the images need no gradient
        winograd=True,
        tolerance=1e-2,  # a ReLU within rounding of zero passes its gradient on one side alone
    )
    return [inference, replace(inference, name=f"{inference.name}/pytorch", peers=pytorch, target=None), training]


def matrix_sizes(shapes: dict[str, Shape]) -> tuple[int, int]:
    """The numbers of weights in the layers and in the output head, which is the token embedding."""
    matrices = {name: math.prod(shape) for name, shape in shapes.items() if len(shape) == 2 and "wpe" not in name}
    return sum(matrices.values()) - max(matrices.values()), max(matrices.values())


def tokens(store: Store, config: Options, prompt: int, following: int) -> str:
    ids = store.random.integers(config["vocab_size"], size=prompt + following)
    return store.save({"prompt": ids[:prompt], "following": ids[prompt:]})


def gpt2_rows() -> list[Row]:
    layers, head = matrix_sizes(files.gpt2_shapes())

    def text(store: Store) -> Options:
        return {"model": files.gpt2(store), "inputs": tokens(store, files.GPT2, 16, DECODED)}

    def batch(store: Store) -> Options:
        inputs = store.save({"tokens": store.random.integers(files.GPT2["vocab_size"], size=(4, 128 + 1))})
        return {"model": files.gpt2(store), "weights": files.lora_weights(store, 8), "inputs": inputs}

    decoding = Row(
        "model/gpt2/decode",
        "GPT-2 decoding, fp32",
        "language",
        text,
        [Side("pytorch", "Transformers"), Side("pytorch", "Transformers, transposed", {"transposed": True})],
        2,
        traffic=4 * (layers + head),
        passes=DECODED,
        amount=(DECODED, "tokens"),
    )
    lora = Row(
        "model/gpt2/lora",
        "GPT-2, a LoRA step of 4x128 tokens",
        "lora",
        batch,
        with_both_mallocs("PEFT"),
        1.6,
        flops=4 * 128 * 2 * 2 * (layers + head),  # frozen weights need no gradient
        limits=[Limit("resident", 0.5)],
        tolerance=1e-3,
    )
    return [decoding, lora]


def model_rows() -> list[Row]:
    return [*resnet_rows(), *gpt2_rows(), *speech_rows()]
