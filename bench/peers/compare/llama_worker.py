"""The worker for llama.cpp, through its C API, so that no Python runs for a token but one call and an argmax."""

import mmap
import re
import sys
import time
from pathlib import Path

import llama_cpp as llama
import numpy as np

from bench.peers.compare.work import Arrays, Options, Work, seconds, serve


class Model:
    def __init__(self, options: Options, tokens: int) -> None:
        how = llama.llama_model_default_params()
        if not options.get("mapped", True):
            how.load_mode = llama.LLAMA_LOAD_MODE_NONE
        self.model = llama.llama_model_load_from_file(options["model"].encode(), how)
        settings = llama.llama_context_default_params()
        settings.n_ctx = tokens
        settings.n_threads = settings.n_threads_batch = options["threads"]
        settings.n_ubatch = options.get("batch", settings.n_ubatch)
        settings.flash_attn_type = (
            llama.LLAMA_FLASH_ATTN_TYPE_ENABLED if options.get("flash") else llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
        )
        self.context = self.model and llama.llama_init_from_model(self.model, settings)
        if not self.context:
            sys.exit(f"llama.cpp could not open {options['model']}")
        self.vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(self.model))
        self.results: Arrays = {}

    def step(self, tokens: list[int]) -> int:
        ids = (llama.llama_token * len(tokens))(*tokens)
        if status := llama.llama_decode(self.context, llama.llama_batch_get_one(ids, len(tokens))):
            sys.exit(f"llama_decode gave {status}")
        self.results["logits"] = np.ctypeslib.as_array(llama.llama_get_logits_ith(self.context, -1), (self.vocabulary,))
        return int(self.results["logits"].argmax())

    def close(self) -> None:
        llama.llama_free(self.context)
        llama.llama_model_free(self.model)


def language(options: Options, inputs: Arrays) -> Work:
    prompt, following = inputs["prompt"].tolist(), inputs["following"].tolist()
    python = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    model = Model(options, len(prompt) + len(following))

    def run() -> float:
        llama.llama_memory_clear(llama.llama_get_memory(model.context), False)
        for_prompt = seconds(lambda: model.step(prompt))
        return seconds(lambda: [model.step([token]) for token in following]) if following else for_prompt

    return Work(run, lambda: model.results, lambda: {"python": python})


def language_start(options: Options, inputs: Arrays) -> Work:
    prompt = inputs["prompt"].tolist()
    results = {}

    def run() -> float:
        start = time.perf_counter()
        model = Model(options, len(prompt))
        model.step(prompt)
        spent = time.perf_counter() - start
        results["logits"] = model.results["logits"].copy()
        model.close()
        return spent

    return Work(run, lambda: results)


def version() -> str:
    """With the instruction sets that it was built for."""
    sets = re.findall(r"(AVX\w*|NEON|DOTPROD|SVE|MATMUL_INT8) = 1", llama.llama_print_system_info().decode())
    return f"from llama-cpp-python {llama.__version__} ({', '.join(sets) or 'no SIMD'})"


if __name__ == "__main__":
    llama.llama_backend_init()
    serve({"language": language, "language_start": language_start}, version)
