"""Holds `wick quantize` against llama.cpp's quantizer, and wick's products against its own. -s prints figures."""

import ctypes
import functools
import json
import time
from pathlib import Path
from pydoc_data.topics import topics

import gguf
import llama_cpp
import numpy
import pytest
import torch
import transformers

from tests.interop import llama_peer
from tests.interop.language_test import LICENCE, encode, load, trace
from tests.interop.programs import run

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning")]

MODELS = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")}
FILE_TYPES = ["q8_0", "q6_k", "q5_k_m", "q5_k_s", "q5_1", "q5_0", "q4_k_m", "q4_k_s", "q4_1", "q4_0", "iq4_nl"]
WINDOW = 256
WINDOWS = 6
CALIBRATION_TOKENS = 4096


def quantize(model, out, weights, *flags):
    return json.loads(run("wick", "quantize", model, "--weights", weights, "--out", out, "--json", *flags))


def tensors_of(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def awkward_matrices():
    torch.manual_seed(0)
    normal = functools.partial(torch.randn, 256, 256)
    return {
        "q_proj": normal() * normal().exp() / 50,
        "o_proj": torch.rand(256, 256) - 0.5,
        "gate_proj": torch.cat([torch.rand(128, 256) + 3, -torch.rand(128, 256) - 3]),
        "up_proj": (normal().view(256, 8, 32) * (2 * torch.randn(256, 8, 1)).exp()).flatten(1) / 100,
        "down_proj": normal() * (torch.rand(256, 256) < 0.05),
        "k_proj": torch.randn(64, 1).expand(64, 256),
        "v_proj": normal()[:64] / 1e5,
    }


@pytest.fixture(scope="module", params=["llama", "gpt2"])
def random_model(request, tmp_path_factory):
    """A float32 file. Llama's widths divide by 256, and its second layer has weights that are far from normal."""
    folder = tmp_path_factory.mktemp("random")
    torch.manual_seed(0)
    fields = {"vocab_size": 300, "bos_token_id": 1, "eos_token_id": 2, "num_hidden_layers": 9, "num_attention_heads": 4}
    if request.param == "llama":
        config = transformers.LlamaConfig(hidden_size=256, intermediate_size=256, num_key_value_heads=1, **fields)
    else:
        config = transformers.GPT2Config(n_embd=64, **fields)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, values in awkward_matrices().items():
        for path, weight in model.named_parameters():
            if ".1." in path and name in path:
                weight.data.copy_(values)
    model.save_pretrained(folder)
    quantize(folder, folder / "f32.gguf", "f32")
    return folder / "f32.gguf"


@pytest.mark.parametrize("name", FILE_TYPES)
def test_each_tensor_has_llama_cpps_type_and_no_more_error(name, random_model, tmp_path):
    quantize(random_model, tmp_path / "ours.gguf", name)
    exact, ours = tensors_of(random_model), tensors_of(tmp_path / "ours.gguf")
    theirs = tensors_of(llama_peer.quantize(random_model, tmp_path / "theirs.gguf", name))
    assert {key: x.tensor_type for key, x in ours.items()} == {key: x.tensor_type for key, x in theirs.items()}
    for key, source in exact.items():
        errors = [gguf.dequantize(x[key].data, x[key].tensor_type) - source.data for x in (ours, theirs)]
        assert numpy.square(errors[0], dtype=float).sum() <= numpy.square(errors[1], dtype=float).sum(), key


@pytest.mark.parametrize("name", ["Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL"])
def test_squared_error_beside_ggml_quantize_chunk(name, random_model, tmp_path):
    kind = gguf.GGMLQuantizationType[name]
    quantize(random_model, tmp_path / "ours.gguf", name)
    ours = next((x for x in tensors_of(tmp_path / "ours.gguf").values() if x.tensor_type == kind), None)
    if ours is None:
        pytest.skip("this model is too narrow for that format")
    values = numpy.ascontiguousarray(tensors_of(random_model)[ours.name].data)
    theirs = numpy.empty_like(ours.data)
    library = ctypes.CDLL(str(Path(llama_cpp.__file__).parent / "lib" / "libggml-base.so"))
    sizes = map(ctypes.c_int64, (0, *values.shape))
    library.ggml_quantize_chunk(int(kind), values.ctypes, theirs.ctypes, *sizes, None)
    errors = [numpy.square(gguf.dequantize(x, kind) - values, dtype=float).sum() for x in (ours.data, theirs)]
    print(f"{name}: {errors[0] / errors[1]:.3f} of llama.cpp's squared error")
    assert errors[0] < errors[1]


class Real:
    """A pretrained model, with llama.cpp's files of it and its float32 predictions for the start of the GPL."""

    def __init__(self, size, folder):
        self.size, self.name, self.folder = size, MODELS[size], folder
        self.tokens = encode(self.name, LICENCE.read_text())[0, : WINDOWS * WINDOW].view(WINDOWS, WINDOW)
        with torch.no_grad():
            self.exact = load(self.name)(self.tokens).logits.log_softmax(-1)
        quantize(self.name, folder / "f16.gguf", "f16")
        self.peer_figures = {}

    def divergence(self, logits):
        logs = torch.as_tensor(logits).view_as(self.exact).log_softmax(-1)
        return (self.exact.exp() * (self.exact - logs)).sum(-1).mean().item()

    def in_llama_cpp(self, path):
        return self.divergence(numpy.stack([llama_peer.logits(path, row) for row in self.tokens.tolist()]))

    def peer_file(self, name):
        """The file, and its divergence in llama.cpp."""
        path = self.folder / f"{name}.gguf"
        if name not in self.peer_figures:
            self.peer_figures[name] = self.in_llama_cpp(llama_peer.quantize(self.folder / "f16.gguf", path, name))
        return path, self.peer_figures[name]


@pytest.fixture(scope="module", params=MODELS)
def real(request, tmp_path_factory):
    if not LICENCE.exists():
        pytest.skip(f"{LICENCE} comes with Debian and Ubuntu")
    return Real(request.param, tmp_path_factory.mktemp("real"))


@pytest.mark.parametrize("name", ["q8_0", "q4_0", "q4_k_m"])
def test_on_the_same_file_wick_loses_no_more(name, real, tmp_path):
    path, theirs = real.peer_file(name)
    ours = real.divergence(trace(path, tmp_path, tokens=real.tokens)["logits"])
    print(f"{real.size} {name}: KL {ours:.5f} in wick, {theirs:.5f} in llama.cpp")
    assert ours <= 1.05 * theirs


def test_calibration_loses_a_third_less_than_llama_cpps_q4_0(real, tmp_path):
    text, out = tmp_path / "python.txt", tmp_path / "calibrated.gguf"
    text.write_text("\n".join(topics[key] for key in sorted(topics)))  # Python's language reference
    start = time.monotonic()
    report = quantize(real.name, out, "q4_0", "--calibrate", text, "--calibration-tokens", str(CALIBRATION_TOKENS))
    print(f"{real.size}: calibrated in {time.monotonic() - start:.0f} s and {report['peak_memory_bytes'] >> 20} MiB")
    path, theirs = real.peer_file("q4_0")
    assert out.stat().st_size <= path.stat().st_size
    ours = real.in_llama_cpp(out)
    print(f"{real.size} q4_0, both run by llama.cpp: KL {ours:.5f} calibrated, {theirs:.5f} plain")
    assert ours <= theirs * 2 / 3
