"""Writes models of real shapes with random weights, the same ones in each format that a side reads."""

import functools
import json
import warnings
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from bench.peers.compare.row import Shape, Store
from bench.peers.compare.work import Arrays, Options

GPT2: Options = {
    "model_type": "gpt2",
    "architectures": ["GPT2LMHeadModel"],
    "vocab_size": 50257,
    "n_positions": 1024,
    "n_layer": 12,
    "n_embd": 768,
    "n_head": 12,
    "activation_function": "gelu_new",
    "attn_pdrop": 0.1,
    "embd_pdrop": 0.1,
    "resid_pdrop": 0.1,
}
SMOLLM2: Options = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "vocab_size": 49152,
    "max_position_embeddings": 8192,
    "num_hidden_layers": 30,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100000,
    "tie_word_embeddings": True,
}


def gpt2_shapes() -> dict[str, Shape]:
    width = GPT2["n_embd"]
    block = {"ln_1": (width,), "attn.c_attn": (width, 3 * width), "attn.c_proj": (width, width)}
    block |= {"ln_2": (width,), "mlp.c_fc": (width, 4 * width), "mlp.c_proj": (4 * width, width)}
    modules = {f"h.{i}.{name}": shape for i in range(GPT2["n_layer"]) for name, shape in block.items()}
    modules["ln_f"] = (width,)
    shapes = {"wte.weight": (GPT2["vocab_size"], width), "wpe.weight": (GPT2["n_positions"], width)}
    for name, shape in modules.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return {f"transformer.{name}": shape for name, shape in shapes.items()}


def smollm2_shapes() -> dict[str, Shape]:
    width, inner = SMOLLM2["hidden_size"], SMOLLM2["intermediate_size"]
    shared = width // SMOLLM2["num_attention_heads"] * SMOLLM2["num_key_value_heads"]
    block: dict[str, Shape] = {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    block |= {f"self_attn.{name}_proj": (shared if name in "kv" else width, width) for name in "qkvo"}
    block |= {"mlp.gate_proj": (inner, width), "mlp.up_proj": (inner, width), "mlp.down_proj": (width, inner)}
    modules: dict[str, Shape] = {"embed_tokens": (SMOLLM2["vocab_size"], width), "norm": (width,)}
    modules |= {f"layers.{i}.{name}": block[name] for i in range(SMOLLM2["num_hidden_layers"]) for name in block}
    return {f"model.{name}.weight": shape for name, shape in modules.items()}


def write_folder(store: Store, config: Options, shapes: dict[str, Shape], dtype: str) -> str:
    def values(name: str, shape: Shape) -> object:
        is_scale = len(shape) == 1 and name.endswith("weight")
        return (store.normal(shape, 0.02) + np.float32(is_scale)).astype(dtype)

    folder = store.folder / config["model_type"]
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    weights = {name: values(name, shape) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return str(folder)


@functools.cache
def gpt2(store: Store) -> str:
    return write_folder(store, GPT2, gpt2_shapes(), "float32")


@functools.cache
def smollm2(store: Store) -> str:
    return write_folder(store, SMOLLM2, smollm2_shapes(), "float16")


@functools.cache
def smollm2_gguf(store: Store, kind: str) -> str:
    """`kind` is F16 or Q8_0."""
    import gguf

    path = store.folder / f"smollm2-{kind}.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    layers, heads = SMOLLM2["num_hidden_layers"], SMOLLM2["num_attention_heads"]
    head_size = SMOLLM2["hidden_size"] // heads
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(SMOLLM2["vocab_size"])
    writer.add_context_length(SMOLLM2["max_position_embeddings"])
    writer.add_block_count(layers)
    writer.add_embedding_length(SMOLLM2["hidden_size"])
    writer.add_feed_forward_length(SMOLLM2["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(SMOLLM2["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(SMOLLM2["rms_norm_eps"])
    writer.add_rope_freq_base(SMOLLM2["rope_theta"])
    writer.add_rope_dimension_count(head_size)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, values in load_file(Path(smollm2(store), "model.safetensors")).items():
        if "q_proj" in name or "k_proj" in name:
            # Rotary positions pair feature i with i + head_size / 2 in Transformers, and neighbours in llama.cpp.
            values = values.reshape(-1, 2, head_size // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        stored = gguf.GGMLQuantizationType[kind if values.ndim == 2 else "F32"]
        data = gguf.quantize(values.astype(np.float32), stored)
        writer.add_tensor(names.get_name(name, [".weight"]), data, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return str(path)


def lora_weights(store: Store, rank: int) -> str:
    """B is not zero, as it would be at first, so that A has a gradient."""
    shapes = {"A": (rank, GPT2["n_embd"]), "B": (3 * GPT2["n_embd"], rank)}
    weights = {
        f"base_model.model.transformer.h.{i}.attn.c_attn.lora_{matrix}.weight": store.normal(shape, 0.02)
        for i in range(GPT2["n_layer"])
        for matrix, shape in shapes.items()
    }
    return store.save(weights, "lora")


@functools.cache
def resnet18(store: Store) -> Options:
    import torch
    import torchvision

    torch.manual_seed(store.random.integers(2**32))
    model, images = torchvision.models.resnet18(), torch.randn(1, 3, 224, 224)
    with torch.no_grad():
        model(images)  # moves the running statistics off 0 and 1, where a fault in folding them would not show
    weights: Arrays = {name: values.numpy() for name, values in model.state_dict().items()}
    onnx = str(store.folder / "resnet18.onnx")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that this exporter is the older one; the newer needs further packages
        torch.onnx.export(model.eval(), images, onnx, input_names=["images"], dynamo=False)
    return {"weights": store.save(weights, "resnet18"), "onnx": onnx}
