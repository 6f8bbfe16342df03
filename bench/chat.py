"""Times the first token of each reply in a chat with `wick serve`, with the KV cache kept between turns and without."""

import argparse
import http.client
import json
import statistics
import subprocess
import time
from typing import NamedTuple

REPLY_TOKENS = 16
MESSAGE = (
    "This is day {day} of my walk along the coast. I covered {miles} miles, crossed two rivers, lost the path once in "
    "the fog and found a small harbour where I could buy bread, cheese and apples. My feet hurt, and the forecast "
    "promises wind and rain. What should I do tomorrow?"
)


class Turn(NamedTuple):
    seconds: float
    prompt_tokens: int
    cached_tokens: int
    text: str


def ask(port: int, messages: list[dict[str, str]], key: str) -> Turn:
    options = {"temperature": 0, "max_tokens": REPLY_TOKENS, "prompt_cache_key": key}
    body = json.dumps({"messages": messages, "stream": True, "stream_options": {"include_usage": True}, **options})
    connection = http.client.HTTPConnection("127.0.0.1", port)
    start = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body)
    response = connection.getresponse()
    if response.status != http.HTTPStatus.OK:
        raise SystemExit(response.read().decode())
    events = [(time.perf_counter(), json.loads(line[6:])) for line in response if line.startswith(b"data: {")]
    connection.close()
    pieces = [(at, choice["delta"].get("content", "")) for at, event in events for choice in event["choices"]]
    first = next(at for at, text in pieces if text)
    usage = events[-1][1]["usage"]
    cached = usage["prompt_tokens_details"]["cached_tokens"]
    return Turn(first - start, usage["prompt_tokens"], cached, "".join(text for _, text in pieces))


def converse(args: argparse.Namespace, flags: list[str]) -> list[Turn]:
    command = [args.wick, "serve", "--model", f"m={args.model}", "--port", "0", "--json", *flags]
    turns = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            assert server.stdout
            assert server.stderr
            if not (line := server.stdout.readline()):
                raise SystemExit(server.stderr.read().decode())
            port = json.loads(line)["port"]
            ask(port, [{"role": "user", "content": "Hello"}], "warm-up")
            messages = []
            for day in range(1, args.turns + 1):
                messages.append({"role": "user", "content": MESSAGE.format(day=day, miles=10 + day)})
                turns.append(ask(port, messages, "timed"))
                messages.append({"role": "assistant", "content": turns[-1].text})
        finally:
            server.terminate()
    return turns


def milliseconds(turns: tuple[Turn, ...]) -> str:
    times = [1000 * turn.seconds for turn in turns]
    return f"{statistics.median(times):.0f} ({min(times):.0f} to {max(times):.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.chat", description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="(default: %(default)s)")
    parser.add_argument("--turns", type=int, default=10, help="messages of the user (default: 10)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each chat (default: 3)")
    parser.add_argument("--wick", default="build/release/bin/wick", help="the command (default: %(default)s)")
    args = parser.parse_args()
    if min(args.turns, args.rounds) < 1:
        parser.error("turns and rounds must be at least 1")

    kept, fresh = [], []
    for _ in range(args.rounds):
        kept.append(converse(args, []))
        fresh.append(converse(args, ["--no-prompt-cache"]))
    print("Milliseconds to the first token: medians, with the lowest and the highest.\n")
    print(f"{'turn':6}{'prompt':8}{'read':6}{'cache kept':22}{'no cache':22}same reply")
    for number, (ours, plain) in enumerate(zip(zip(*kept, strict=True), zip(*fresh, strict=True), strict=True), 1):
        tokens = f"{ours[0].prompt_tokens:<8}{ours[0].prompt_tokens - ours[0].cached_tokens:<6}"
        same = "yes" if len({turn.text for turn in ours + plain}) == 1 else "no"
        print(f"{number:<6}{tokens}{milliseconds(ours):22}{milliseconds(plain):22}{same}")


if __name__ == "__main__":
    main()
