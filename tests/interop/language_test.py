"""Checks language models and adapters against Transformers and PEFT. The pretrained weights are downloaded once."""

import copy
import json
from pathlib import Path

import pytest
import torch
import transformers
from peft import AutoPeftModelForCausalLM, LoraConfig, MontecloraConfig, PeftModel, VeloraConfig, get_peft_model
from safetensors.torch import load_file, save_file

from tests.interop.programs import run

GPT2 = "openai-community/gpt2"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The lighthouse keeper had kept a diary for 41 years, and on the last page it said:"
# Real prose that every Debian system has.
LICENCE = Path("/usr/share/common-licenses/GPL-3")

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning")]


def load(name):
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()


def encode(name, text):
    return torch.tensor([transformers.AutoTokenizer.from_pretrained(name).encode(text)])


def trace(model, folder, *adapters, **inputs):
    save_file({name: torch.as_tensor(values).clone() for name, values in inputs.items()}, folder / "inputs")
    run("lora-trace", model, folder, *adapters)
    return load_file(folder / "results")


def randomized(model, only=""):
    torch.manual_seed(1)
    for name, parameter in model.named_parameters():
        if only in name:
            parameter.data += 0.1 * torch.randn_like(parameter)
    return model.eval()


def small(kind, **fields):
    torch.manual_seed(0)
    shared = {"vocab_size": 300, "bos_token_id": 1, "eos_token_id": 2}
    if kind == "gpt2":
        config = transformers.GPT2Config(n_embd=32, n_layer=3, n_head=4, **shared, **fields)
    else:
        sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 3, "num_attention_heads": 4}
        config = transformers.LlamaConfig(**sizes, **shared, **fields)
    return randomized(transformers.AutoModelForCausalLM.from_config(config))


def some_tokens(*shape):
    return torch.randint(3, 300, shape, generator=torch.Generator().manual_seed(2))


def assert_logits(ours, model, tokens, tolerance=1e-3):
    with torch.no_grad():
        torch.testing.assert_close(ours, model(tokens).logits, rtol=0, atol=tolerance)


@pytest.fixture
def licence():
    if not LICENCE.exists():
        pytest.skip(f"{LICENCE} comes with Debian and Ubuntu")
    return LICENCE


@pytest.mark.parametrize("name", [GPT2, "distilbert/distilgpt2", SMOL])
def test_pretrained_logits_and_greedy_tokens(name, tmp_path):
    model, tokenizer = load(name), transformers.AutoTokenizer.from_pretrained(name)
    prompt = encode(name, PROMPT)
    tokens = model.generate(prompt, max_new_tokens=64, do_sample=False, eos_token_id=None)
    added = tokens[0, prompt.shape[1] :].tolist()
    flags = ["--max-tokens", "64", "--temperature", "0", "--ignore-eos", "--json"]
    ours = json.loads(run("wick", "generate", name, "--prompt", PROMPT, *flags))
    assert len(added) == 64
    assert ours["tokens"] == added
    assert ours["text"] == tokenizer.decode(added, skip_special_tokens=True)

    logits = trace(name, tmp_path, tokens=tokens)["logits"]
    with torch.no_grad():
        single = model(tokens).logits
        double = model.double()(tokens).logits
    own_error = (single - double).abs().max()
    print(f"{name}: wick from PyTorch {(logits - single).abs().max():.1e}, PyTorch from float64 {own_error:.1e}")
    if own_error < 1e-3:
        torch.testing.assert_close(logits, single, rtol=0, atol=1e-3)
    else:
        # At a few positions float32 rounding shifts all of GPT-2's logits alike, by more than 1e-3 in PyTorch too.
        torch.testing.assert_close(logits.log_softmax(-1), single.log_softmax(-1), rtol=0, atol=1e-3)
        assert (logits - double).abs().max() < 2 * own_error


@pytest.mark.parametrize("name", [GPT2, SMOL])
def test_perplexity_is_transformers_and_int8_raises_it_by_under_two_per_cent(name, licence, tmp_path):
    text = licence.read_text()[:8000]
    (tmp_path / "text").write_text(text)
    tokens = encode(name, text)
    model, total = load(name), 0
    for first in range(0, tokens.shape[1] - 1, 512):
        window = tokens[:, first : first + 513]
        with torch.no_grad():
            total += model(window, labels=window).loss * (window.shape[1] - 1)

    def perplexity(weights):
        flags = ["--window", "512", "--weights", weights, "--json"]
        return json.loads(run("wick", "eval", name, "--data", tmp_path / "text", *flags))["perplexity"]

    exact = perplexity("f32")
    assert exact == pytest.approx((total / (tokens.shape[1] - 1)).exp().item(), rel=1e-4)
    assert perplexity("int8") < 1.02 * exact


LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}


@pytest.mark.parametrize(
    ("kind", "fields", "dtype"),
    [
        ("gpt2", {"n_inner": 40, "activation_function": "relu", "tie_word_embeddings": False}, torch.float16),
        ("gpt2", {"activation_function": "gelu", "layer_norm_epsilon": 0.1}, torch.float32),
        ("llama", {"num_key_value_heads": 1, "head_dim": 12, "attention_bias": True, "mlp_bias": True}, torch.bfloat16),
        ("llama", {"rope_parameters": {"rope_type": "llama3", "rope_theta": 500.0, **LLAMA3}}, torch.float32),
        ("llama", {"rope_parameters": {"rope_type": "linear", "rope_theta": 1e4, "factor": 3.0}}, torch.float32),
    ],
)
def test_other_configs_in_shards(kind, fields, dtype, tmp_path):
    small(kind, **fields).to(dtype).save_pretrained(tmp_path / "model", max_shard_size="30KB")
    assert (tmp_path / "model/model.safetensors.index.json").exists()
    tokens = some_tokens(2, 150)
    assert_logits(trace(tmp_path / "model", tmp_path, tokens=tokens)["logits"], load(tmp_path / "model"), tokens, 1e-4)


ADAPTERS = [
    ("gpt2", {"target_modules": ["c_attn", "attn.c_proj"], "r": 16, "use_rslora": True}),
    ("gpt2", {"target_modules": "all-linear", "exclude_modules": ["c_fc"], "lora_alpha": 3}),
    ("gpt2", {"target_modules": ["wte", "wpe", "lm_head"]}),
    ("gpt2", {"target_modules": ["c_proj"], "layers_to_transform": [0, 2], "layers_pattern": "h"}),
    ("llama", {"target_modules": ["embed_tokens", "lm_head", "q_proj"]}),
    ("llama", {"target_modules": ["q_proj"], "init_lora_weights": "mica", "bias": "all"}),
    ("llama", {"target_modules": ["q_proj"], "velora_config": VeloraConfig(num_groups=4)}),
    ("llama", {"target_modules": ["q_proj"], "monteclora_config": MontecloraConfig()}),
    ("llama", {"target_modules": ["q_proj", "up_proj"], "layers_to_transform": 1}),
    (
        "llama",
        {
            "target_modules": r".*\.[01]\..*_proj",
            "exclude_modules": ".*gate_proj",
            "r": 4,
            "rank_pattern": {"q_proj": 2, r"^model.layers.1.mlp.*": 6},
            "alpha_pattern": {"[qv]_proj": 16},
        },
    ),
]


@pytest.mark.parametrize(("kind", "fields"), ADAPTERS)
def test_adapters_go_both_ways_and_merge(kind, fields, tmp_path):
    small(kind).save_pretrained(tmp_path / "base")
    model = randomized(get_peft_model(load(tmp_path / "base"), LoraConfig(**fields)), "lora_")
    model.save_pretrained(tmp_path / "adapter")
    tokens = some_tokens(2, 20)
    assert_logits(
        trace(tmp_path / "base", tmp_path, tmp_path / "adapter", tokens=tokens)["logits"], model, tokens, 1e-4
    )

    steps = {"batches": some_tokens(2, 2, 9), "lr": 0.01, "given": 1}
    trained = trace(tmp_path / "base", tmp_path, tmp_path / "adapter", tokens=tokens, **steps)["logits"]
    assert_logits(trained, PeftModel.from_pretrained(load(tmp_path / "base"), tmp_path / "trained"), tokens, 1e-4)
    assert_logits(trained, load(tmp_path / "merged"), tokens, 1e-4)


def test_an_adapter_opens_as_a_model_alone_or_beside_its_base(tmp_path):
    small("llama").save_pretrained(tmp_path / "base")
    config = LoraConfig(target_modules=["v_proj"], task_type="CAUSAL_LM")
    model = randomized(get_peft_model(load(tmp_path / "base"), config), "lora_")
    model.save_pretrained(tmp_path / "adapter")
    tokens = some_tokens(2, 20)
    ours = trace(tmp_path / "adapter", tmp_path, tokens=tokens)["logits"]
    assert_logits(ours, AutoPeftModelForCausalLM.from_pretrained(tmp_path / "adapter"), tokens, 1e-4)
    model.save_pretrained(tmp_path / "base")
    assert_logits(trace(tmp_path / "base", tmp_path, tokens=tokens)["logits"], load(tmp_path / "base"), tokens, 1e-4)


def test_a_saved_model_keeps_its_chat_template_and_settings(tmp_path):
    get_peft_model(load(SMOL), LoraConfig(target_modules=["q_proj"], r=1)).save_pretrained(tmp_path / "adapter")
    trace(SMOL, tmp_path, tmp_path / "adapter", tokens=some_tokens(1, 4), batches=some_tokens(1, 1, 4), lr=0.0, given=1)

    def settings(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        chat = tokenizer.apply_chat_template([{"role": "user", "content": PROMPT}], add_generation_prompt=True)
        config = transformers.AutoConfig.from_pretrained(name).to_dict() | {"_name_or_path": ""}
        return chat, tokenizer.special_tokens_map, transformers.GenerationConfig.from_pretrained(name), config

    assert settings(tmp_path / "merged") == settings(SMOL)


def test_a_batch_of_three_adapters_and_the_base_is_four_runs_of_peft(tmp_path):
    tokens = encode(SMOL, PROMPT).repeat(4, 1)
    base, paths, expected = load(SMOL), [""], []
    with torch.no_grad():
        expected.append(base(tokens[:1]).logits)
        for rank, targets in [(2, ["q_proj"]), (4, ["v_proj", "down_proj"]), (8, ["embed_tokens"])]:
            model = get_peft_model(copy.deepcopy(base), LoraConfig(r=rank, lora_alpha=1, target_modules=targets))
            paths.append(tmp_path / str(rank))
            randomized(model, "lora_").save_pretrained(paths[-1])
            expected.append(model(tokens[:1]).logits)
    ours = trace(SMOL, tmp_path, *paths, tokens=tokens)["logits"]
    torch.testing.assert_close(ours, torch.cat(expected), rtol=0, atol=1e-3)


@pytest.mark.parametrize(("name", "given"), [(GPT2, 1), (SMOL, 10)])
def test_ten_steps_follow_peft(name, given, licence, tmp_path):
    tokens = encode(name, licence.read_text()[:6000])
    batches = tokens[0, : 10 * 2 * 33].view(10, 2, 33)
    torch.manual_seed(0)
    model = get_peft_model(load(name), LoraConfig(lora_alpha=16)).eval()
    model.save_pretrained(tmp_path / "start")
    optimizer = torch.optim.AdamW([parameter for parameter in model.parameters() if parameter.requires_grad], lr=1e-3)
    losses = []
    for batch in batches:
        optimizer.zero_grad()
        loss = model(batch, labels=batch.masked_fill(torch.arange(33) < given, -100)).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    ours = trace(name, tmp_path, tmp_path / "start", tokens=batches[0], batches=batches, lr=1e-3, given=given)
    torch.testing.assert_close(ours["losses"], torch.stack(losses), rtol=0, atol=1e-3)
    assert_logits(ours["logits"], PeftModel.from_pretrained(load(name), tmp_path / "trained"), batches[0])


def test_attention_adapters_have_pefts_names_and_results(tmp_path):
    layer = torch.nn.TransformerEncoderLayer(16, 2, dim_feedforward=24, dropout=0)
    save_file(layer.state_dict(), tmp_path / "base")
    model = randomized(get_peft_model(layer, LoraConfig(target_modules=["self_attn", "linear2"])), "lora_")
    model.save_pretrained(tmp_path / "adapter")
    x = torch.randn(5, 3, 16)
    torch.testing.assert_close(trace("encoder", tmp_path, tmp_path / "adapter", x=x)["y"], model(x))
    theirs, ours = (load_file(tmp_path / name / "adapter_model.safetensors") for name in ["adapter", "trained"])
    torch.testing.assert_close(ours, theirs)
