"""The worker for whisper.cpp: greedy, in English, with no timestamps and no second tries."""

import re
from importlib import metadata

import numpy as np
from pywhispercpp.model import Model

from bench.peers.compare.work import Arrays, Options, Work, seconds, serve


def speech(options: Options, inputs: Arrays) -> Work:
    model = Model(
        options["ggml"],
        context_params={"use_gpu": False, "flash_attn": True},  # without, it takes three times as long
        n_threads=options["threads"],
        language="en",
        no_timestamps=True,
        no_context=True,
        temperature_inc=0.0,
        greedy={"best_of": 1},
        print_progress=False,
    )
    results: Arrays = {}

    def run() -> None:
        text = " ".join(segment.text for segment in model.transcribe(inputs["samples"]))
        results["text"] = np.frombuffer(text.encode(), np.uint8)

    return Work(lambda: seconds(run), lambda: results)


def version() -> str:
    """With the instruction sets that it was built for."""
    sets = re.findall(r"(AVX\w*|NEON|DOTPROD|SVE|MATMUL_INT8) = 1", Model.system_info())
    return f"from pywhispercpp {metadata.version('pywhispercpp')} ({', '.join(sets) or 'no SIMD'})"


if __name__ == "__main__":
    serve({"speech": speech}, version)
