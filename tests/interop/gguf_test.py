"""Checks GGUF files with llama.cpp in both directions, and against Transformers and the gguf package."""

import ctypes
import json
import os
from pathlib import Path

import gguf
import numpy
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from tests.interop import llama_peer
from tests.interop.language_test import (
    GPT2,
    LICENCE,
    PROMPT,
    assert_logits,
    encode,
    load,
    randomized,
    some_tokens,
    trace,
)
from tests.interop.programs import run

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.skipif("WICK_LLAMA_CPP" not in os.environ, reason="WICK_LLAMA_CPP must name llama.cpp's sources"),
]

SIZES = {"vocab_size": 300, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 3}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 256}
LLAMA3 = {"rope_type": "llama3", "rope_theta": 5e5, "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0, "original_max_position_embeddings": 64}
LINEAR = {"rope_type": "linear", "rope_theta": 1e3, "factor": 8.0}
GEMMA = {"num_hidden_layers": 7, "head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 23}
GEMMA_ROPE = {"full_attention": LINEAR, "sliding_attention": {"rope_type": "default", "rope_theta": 100.0}}
LONG = {"max_position_embeddings": 65536, "rope_parameters": LLAMA3 | {"original_max_position_embeddings": 8192}}
# By the model_type, and what else a name says.
BOTH_WAYS = {
    "gpt2": {"vocab_size": 300, "n_embd": 64, "n_layer": 3, "n_head": 4, "n_positions": 256, "n_ctx": 256},
    "llama": SIZES | {"tie_word_embeddings": True},
    "llama-biases": SIZES | {"attention_bias": True, "mlp_bias": True, "head_dim": 24, "rope_parameters": LINEAR},
    "llama-3": SIZES | LONG,
    "llama-3-short": SIZES | {"rope_parameters": LLAMA3 | {"original_max_position_embeddings": 64}},
    "mistral": SIZES | {"sliding_window": None, "head_dim": 32},
    "qwen2": SIZES | {"rope_parameters": YARN},
    "qwen3": SIZES | {"head_dim": 32, "tie_word_embeddings": True},
    "gemma3_text": SIZES | GEMMA | {"final_logit_softcapping": 3.0, "rope_parameters": GEMMA_ROPE},
    "gemma3_text-deep": SIZES | GEMMA | {"num_hidden_layers": 62, "query_pre_attn_scalar": 16},
}
# llama.cpp's converter loses these settings, though a file can hold them.
ONE_WAY = {
    "qwen3-gain": SIZES | {"head_dim": 32, "rope_parameters": YARN | {"attention_factor": 1.5}},
    "gemma3_text-own": SIZES | GEMMA | {"query_pre_attn_scalar": 200, "sliding_window_pattern": 2},
}
WIDE = {"llama-wide": SIZES | {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 4}}
FORMATS = ["Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL"]
TOKENS = some_tokens(1, 100)
# llama.cpp looks GELU up in a table of 16-bit floats.
PEER_ERROR = 1e-2


def divergence(exact, other):
    """The mean KL divergence of the next token's distribution."""
    means = []
    for pair in zip(exact, other, strict=True):
        p, q = (x.double().log_softmax(-1) for x in pair)
        means.append((p.exp() * (p - q)).sum(-1).mean().item())
    print("KL divergence by sequence:", *(f"{mean:.4f}" for mean in means))
    return sum(means) / len(means)


def peer_logits(path, tokens):
    return torch.stack([torch.from_numpy(llama_peer.logits(path, row.tolist())) for row in tokens])


def exact_logits(folder, tokens):
    with torch.no_grad():
        return load(folder)(tokens).logits


def save_as_folder(path, folder):
    library = ctypes.CDLL(str(next(Path(os.environ["WICK_BIN"]).parent.rglob("libwick_c.so"))))
    library.wick_last_error.restype = ctypes.c_char_p
    model = ctypes.c_void_p()
    assert library.wick_model_load(bytes(path), None, ctypes.byref(model)) == 0, library.wick_last_error()
    assert library.wick_model_save(model, bytes(folder)) == 0, library.wick_last_error()
    library.wick_model_free(model)
    return folder


def write(model, out, weights):
    run("wick", "quantize", model, "--weights", weights, "--out", out)
    return out


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Each model as the folder NAME and, from llama.cpp's converter, as NAME.gguf."""
    root = tmp_path_factory.mktemp("small")
    for name, fields in (BOTH_WAYS | ONE_WAY | WIDE).items():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(name.split("-")[0], bos_token_id=1, eos_token_id=2, **fields)
        randomized(transformers.AutoModelForCausalLM.from_config(config)).save_pretrained(root / name)
    jobs = [(name, name, []) for name in BOTH_WAYS | WIDE]
    jobs += [("llama-biases", "fused", ["--fuse-qkv"]), ("qwen3", "split", ["--split-max-tensors", "15"])]
    llama_peer.convert([(root / name, root / f"{out}.gguf", "--outtype", "f32", *flags) for name, out, flags in jobs])
    return root


@pytest.mark.parametrize("name", BOTH_WAYS)
def test_wick_runs_the_converters_files_and_saves_them_for_transformers(name, small, tmp_path):
    path, model = small / f"{name}.gguf", load(small / name)
    ours = trace(path, tmp_path, tokens=TOKENS, prompt=40)
    assert_logits(ours["logits"], model, TOKENS, 1e-4)
    assert_logits(ours["cached"][None], model, TOKENS, 1e-4)
    assert_logits(ours["logits"], load(save_as_folder(path, tmp_path / "saved")), TOKENS, 1e-4)
    numpy.testing.assert_allclose(ours["logits"], peer_logits(path, TOKENS), 0, PEER_ERROR)


def test_fused_projections_and_split_files(small, tmp_path):
    assert "blk.0.attn_qkv.weight" in [tensor.name for tensor in gguf.GGUFReader(small / "fused.gguf").tensors]
    for path, name in [("fused.gguf", "llama-biases"), ("split-00001-of-00003.gguf", "qwen3")]:
        assert_logits(trace(small / path, tmp_path, tokens=TOKENS)["logits"], load(small / name), TOKENS, 1e-4)


@pytest.mark.parametrize("name", BOTH_WAYS | ONE_WAY)
def test_llama_cpp_runs_wicks_files(name, small, tmp_path):
    path, model = write(small / name, tmp_path / "ours.gguf", "f32"), load(small / name)
    assert_logits(peer_logits(path, TOKENS), model, TOKENS, PEER_ERROR)
    assert_logits(trace(path, tmp_path, tokens=TOKENS)["logits"], model, TOKENS, 1e-4)


@pytest.mark.parametrize("name", FORMATS)
def test_random_blocks_have_the_values_of_the_gguf_package(name, small, tmp_path):
    kind, source = gguf.GGMLQuantizationType[name], gguf.GGUFReader(small / "llama-wide.gguf")
    block, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = numpy.random.default_rng(0).integers(0, 256, (300, 256 // block * size), numpy.uint8)
    writer = gguf.GGUFWriter(tmp_path / "random.gguf", "llama")
    for key, field in source.fields.items():
        if key.startswith("llama."):
            writer.add_key_value(key, field.contents(), field.types[0])
    for tensor in source.tensors:
        is_random = tensor.name == "output.weight"
        writer.add_tensor(tensor.name, blocks if is_random else tensor.data, raw_dtype=kind if is_random else None)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    folder = save_as_folder(tmp_path / "random.gguf", tmp_path / "saved")
    ours = load_file(folder / "model.safetensors")["lm_head.weight"].numpy()
    with numpy.errstate(all="ignore"):
        theirs = gguf.quants.dequantize(blocks, kind)
    assert (numpy.isnan(ours) == numpy.isnan(theirs)).all()
    assert (ours.view(numpy.uint32) == theirs.view(numpy.uint32))[~numpy.isnan(theirs)].all()


def check_same_file(path, tokens, exact, tmp_path):
    """Both round the activations, each in its own way, so they are compared by what they lose."""
    ours = trace(path, tmp_path, tokens=tokens)["logits"]
    theirs = peer_logits(path, tokens)
    lost, peer_lost = divergence(exact, ours), divergence(exact, theirs)
    print(f"{path.name}: KL divergence {lost:.6f} in wick, {peer_lost:.6f} in llama.cpp")
    assert lost <= 1.05 * peer_lost + 1e-6
    return peer_lost


@pytest.mark.parametrize("name", ["q4_k_m", "q5_k_m", "q6_k"])
def test_k_quants_of_a_model_whose_widths_divide_by_256(name, small, tmp_path):
    exact = exact_logits(small / "llama-wide", TOKENS)
    theirs = llama_peer.quantize(small / "llama-wide.gguf", tmp_path / f"{name}.gguf", name)
    ours = write(small / "llama-wide", tmp_path / f"wick-{name}.gguf", name)
    for path in (theirs, ours):
        assert name[:4].upper() in {tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}
    lost = check_same_file(theirs, TOKENS, exact, tmp_path)
    assert check_same_file(ours, TOKENS, exact, tmp_path) < 1.5 * lost


def test_pretrained_gpt2_continues_as_its_folder_does(tmp_path):
    folder = tmp_path / "gpt2"  # saved again, since the converter stops at the masks in the published weights
    load(GPT2).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(GPT2).save_pretrained(folder)
    llama_peer.convert([(folder, tmp_path / "gpt2.gguf", "--outtype", "f32")])
    flags = ["--prompt", PROMPT, "--max-tokens", "16", "--json"]
    ours, usual = (json.loads(run("wick", "generate", model, *flags)) for model in (tmp_path / "gpt2.gguf", folder))
    assert (ours["tokens"], ours["text"]) == (usual["tokens"], usual["text"])


@pytest.fixture(scope="module", params=["135M", "360M"])
def smol(request, tmp_path_factory):
    """The folder, the converter's float16 file, some tokens, and Transformers' logits for them."""
    name = f"HuggingFaceTB/SmolLM2-{request.param}-Instruct"
    folder = snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"], ignore_patterns="*/*")
    path = tmp_path_factory.mktemp("smol") / f"{request.param}-f16.gguf"
    llama_peer.convert([(folder, path, "--outtype", "f16")])
    # A few tokens carry much of the divergence, so one sequence says little.
    tokens = encode(folder, LICENCE.read_text())[0, : 8 * 256].view(8, 256)
    return folder, path, tokens, exact_logits(folder, tokens)


def test_smollm2_in_float16_is_its_folder(smol, tmp_path):
    folder, path, tokens, exact = smol
    assert divergence(exact, trace(path, tmp_path, tokens=tokens)["logits"]) < 1e-5
    for command in ("generate", "chat"):
        flags = ["--prompt", PROMPT, "--max-tokens", "16", "--temperature", "0", "--json"]
        ours, usual = (json.loads(run("wick", command, model, *flags)) for model in (path, folder))
        assert (ours["tokens"], ours["text"]) == (usual["tokens"], usual["text"])
    written = write(folder, tmp_path / "ours.gguf", "f16")
    assert divergence(exact, peer_logits(written, tokens)) < 1e-4


@pytest.mark.parametrize("name", ["q8_0", "q4_0"])
def test_smollm2_quantized_both_ways(name, smol, tmp_path):
    folder, path, tokens, exact = smol
    theirs = llama_peer.quantize(path, tmp_path / path.name.replace("f16", name), name)
    lost = check_same_file(theirs, tokens, exact, tmp_path)
    ours = write(folder, tmp_path / f"wick-{theirs.name}", name)
    ours_lost = divergence(exact, peer_logits(ours, tokens))
    print(f"{ours.name}: KL divergence {ours_lost:.6f} in llama.cpp")
    assert ours_lost < 1.5 * lost
