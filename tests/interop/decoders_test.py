"""Checks Mistral, Qwen and Gemma 3 against Transformers and PEFT, on random weights and far past their windows."""

import json

import pytest
import torch
import transformers
from peft import LoraConfig, PeftModel, get_peft_model

from tests.interop.language_test import assert_logits, load, randomized, some_tokens, trace

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning")]

SIZES = {
    "vocab_size": 300,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "sliding_window": 53,
}
QWEN = {"use_sliding_window": True, "max_window_layers": 1}
YARN = {"rope_type": "yarn", "rope_theta": 1e6, "factor": 4.0, "original_max_position_embeddings": 64}
FAMILIES = {
    "mistral": {},
    "qwen2": QWEN | {"rope_parameters": YARN, "max_position_embeddings": 64},
    "qwen3": QWEN | {"tie_word_embeddings": True},
    "gemma3_text": {"num_hidden_layers": 7, "head_dim": 32, "final_logit_softcapping": 3.0},
}


def save(kind, folder, dtype=torch.float32):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES | FAMILIES[kind])
    randomized(transformers.AutoModelForCausalLM.from_config(config)).to(dtype).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("kind", FAMILIES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_logits_packed_and_from_a_cache(kind, dtype, tmp_path):
    folder, tokens = save(kind, tmp_path / "model", dtype), some_tokens(2, 200)
    ours = trace(folder, tmp_path, tokens=tokens, prompt=70)
    assert_logits(ours["logits"], load(folder), tokens, 1e-4)
    assert_logits(ours["cached"][None], load(folder), tokens[:1], 1e-4)


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_config_with_no_more_than_its_sizes_has_the_defaults_of_its_class(kind, tmp_path):
    sizes = SIZES | {"num_hidden_layers": 7, "num_attention_heads": 32, "model_type": kind}
    del sizes["num_key_value_heads"], sizes["sliding_window"]
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(**sizes))
    randomized(model).save_pretrained(tmp_path / "model")
    (tmp_path / "model/config.json").write_text(json.dumps(sizes))
    tokens = some_tokens(1, 30)
    assert_logits(trace(tmp_path / "model", tmp_path, tokens=tokens)["logits"], load(tmp_path / "model"), tokens, 1e-4)


def in_8_bits(values, scale_dtype):
    blocks = values.reshape(-1, 32)
    scales = (blocks.abs().amax(1, keepdim=True) / 127).to(scale_dtype).float()
    return ((blocks * (1 / scales)).round() * scales).view(values.shape)


@pytest.mark.parametrize("kind", FAMILIES)
@torch.no_grad()
def test_int8_is_transformers_with_the_same_rounding_of_weights_and_inputs(kind, tmp_path):
    folder, tokens = save(kind, tmp_path / "model"), some_tokens(9, 100)
    ours = trace(folder, tmp_path, tokens=tokens, weights=torch.zeros(1, dtype=torch.int8))["logits"]
    model = load(folder)
    for weight in model.parameters():
        if weight.dim() == 2:
            weight.copy_(in_8_bits(weight, torch.float16))
    torch.testing.assert_close(load(tmp_path / "held").state_dict(), model.state_dict(), rtol=0, atol=0)

    exact = model(tokens).logits
    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            module.register_forward_pre_hook(lambda _, inputs: in_8_bits(inputs[0], torch.float32))
    theirs = model(tokens).logits
    # A last bit can turn a rounding, and then every later token's. Most first tokens meet no such turn.
    first = (ours - theirs)[:, 0].abs().amax(1).median()
    noise = (ours - exact).norm() / (theirs - exact).norm()
    print(f"{kind}: first tokens differ by {first:.1e}, and the noise is {noise:.3f} times PyTorch's")
    assert first < 1e-4
    assert 0.9 < noise < 1.1


@pytest.mark.parametrize("kind", FAMILIES)
def test_lora_follows_peft_and_both_saved_folders_open_there(kind, tmp_path):
    folder, batches = save(kind, tmp_path / "model"), some_tokens(3, 2, 140)
    model = randomized(get_peft_model(load(folder), LoraConfig(target_modules="all-linear", r=2)), "lora_")
    model.save_pretrained(tmp_path / "start")
    optimizer = torch.optim.AdamW([parameter for parameter in model.parameters() if parameter.requires_grad], lr=1e-2)
    losses = []
    for batch in batches:
        optimizer.zero_grad()
        loss = model(batch, labels=batch).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    ours = trace(folder, tmp_path, tmp_path / "start", tokens=batches[0], batches=batches, lr=1e-2, given=1)
    torch.testing.assert_close(ours["losses"], torch.stack(losses), rtol=0, atol=1e-4)
    assert_logits(ours["logits"], PeftModel.from_pretrained(load(folder), tmp_path / "trained"), batches[0], 1e-4)
    assert_logits(ours["logits"], load(tmp_path / "merged"), batches[0], 1e-4)


@pytest.mark.parametrize("as_published", [True, False])
def test_the_text_model_of_a_gemma_that_reads_images(as_published, tmp_path):
    text = SIZES | {"head_dim": 32, "layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    config = transformers.Gemma3Config(text_config=text, vision_config=vision)
    model = randomized(transformers.Gemma3ForConditionalGeneration(config))
    model.save_pretrained(tmp_path / "model", save_original_format=as_published)
    tokens = some_tokens(2, 100)
    assert_logits(trace(tmp_path / "model", tmp_path, tokens=tokens)["logits"], model, tokens, 1e-4)
