"""Compares chats on real instruct models with Transformers', through the command and through OpenAI's client."""

import json
import os
import subprocess
from pathlib import Path

import openai
import pytest
import torch
import transformers

from tests.fixtures.make_chat import converse
from tests.interop.programs import run

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"]
MESSAGES = [
    "What is the capital of France? Answer briefly.",
    "Où est le café? Привет, 你好 🙂",
    "  Say 'naïve' twice. ",
]
TOKENS = 24
WICK = Path(os.environ["WICK_BIN"]) / "wick"


def reference(name, system):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return converse(model, transformers.AutoTokenizer.from_pretrained(name), system, MESSAGES, TOKENS)


@pytest.fixture(scope="module")
def api():
    command = [WICK, "serve", "--model", f"m={MODELS[0]}", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        yield openai.OpenAI(base_url=json.loads(server.stdout.readline())["url"] + "/v1", api_key="no", max_retries=0)
        server.terminate()
    assert server.returncode == 0


@pytest.mark.parametrize(("name", "system"), [(MODELS[0], None), (MODELS[1], "Réponds brièvement.")])
def test_command(name, system, tmp_path):
    flags = ["--max-tokens", str(TOKENS), "--json", *(["--system", system] if system else [])]
    lines = subprocess.run(
        [WICK, "chat", name, *flags], input="\n".join(MESSAGES), capture_output=True, text=True, check=True
    ).stdout.splitlines()
    messages = [{"role": "system", "content": system}] if system else []
    file = tmp_path / "messages.json"
    for line, turn in zip(lines, reference(name, system), strict=True):
        messages.append({"role": "user", "content": turn["message"]})
        file.write_text(json.dumps(messages))
        assert json.loads(run("wick", "tokenize", name, file, "--chat", "--json"))["tokens"] == turn["prompt"]
        reply = json.loads(line)
        assert (reply["tokens"], reply["text"]) == (turn["tokens"], turn["text"])
        messages.append({"role": "assistant", "content": turn["text"]})


def test_client(api):
    messages, earlier = [], 0
    for turn in reference(MODELS[0], "Be brief."):
        messages = messages or [{"role": "developer", "content": "Be brief."}]
        messages.append({"role": "user", "content": [{"type": "text", "text": turn["message"]}]})
        options = {"model": "m", "messages": messages, "temperature": 0, "max_completion_tokens": TOKENS}
        whole = api.chat.completions.create(**options)
        assert whole.choices[0].message.content == turn["text"]
        assert whole.choices[0].finish_reason == ("stop" if turn["tokens"][-1] == 2 else "length")
        assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (len(turn["prompt"]), len(turn["tokens"]))
        assert earlier <= whole.usage.prompt_tokens_details.cached_tokens < len(turn["prompt"])
        earlier = len(turn["prompt"])

        with api.chat.completions.stream(**options, stream_options={"include_usage": True}) as stream:
            assert "".join(event.delta for event in stream if event.type == "content.delta") == turn["text"]
            assert stream.current_completion_snapshot.usage.total_tokens == whole.usage.total_tokens
        messages.append(whole.choices[0].message)


def test_sampling_and_errors(api):
    options = {"model": "m", "messages": [{"role": "user", "content": "Invent a name."}], "max_tokens": 8}
    first, second = (
        [choice.message.content for choice in api.chat.completions.create(**options, n=3, seed=1).choices]
        for _ in range(2)
    )
    assert first == second
    assert len(set(first)) > 1
    with pytest.raises(openai.BadRequestError, match="frequency_penalty"):
        api.chat.completions.create(**options, frequency_penalty=1)
    with pytest.raises(openai.NotFoundError):
        api.chat.completions.create(**options | {"model": "absent"})
