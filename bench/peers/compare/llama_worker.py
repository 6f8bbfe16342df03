"""The worker for llama.cpp, through its C API, so that no Python runs for a token but one call and an argmax."""

import re
import sys

import llama_cpp as llama
import numpy as np

from bench.peers.compare.work import Arrays, Options, Work, seconds, serve


def language(options: Options, inputs: Arrays) -> Work:
    prompt, following = inputs["prompt"].tolist(), inputs["following"].tolist()
    model = llama.llama_model_load_from_file(options["gguf"].encode(), llama.llama_model_default_params())
    settings = llama.llama_context_default_params()
    settings.n_ctx = len(prompt) + len(following)
    settings.n_threads = settings.n_threads_batch = options["threads"]
    settings.n_ubatch = options.get("batch", settings.n_ubatch)
    settings.flash_attn_type = (
        llama.LLAMA_FLASH_ATTN_TYPE_ENABLED if options.get("flash") else llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
    )
    context = model and llama.llama_init_from_model(model, settings)
    if not context:
        sys.exit(f"llama.cpp could not open {options['gguf']}")
    vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
    results = {}

    def step(tokens: list[int]) -> int:
        ids = (llama.llama_token * len(tokens))(*tokens)
        if status := llama.llama_decode(context, llama.llama_batch_get_one(ids, len(tokens))):
            sys.exit(f"llama_decode gave {status}")
        results["logits"] = np.ctypeslib.as_array(llama.llama_get_logits_ith(context, -1), (vocabulary,))
        return int(results["logits"].argmax())

    def run() -> float:
        llama.llama_memory_clear(llama.llama_get_memory(context), False)
        for_prompt = seconds(lambda: step(prompt))
        return seconds(lambda: [step([token]) for token in following]) if following else for_prompt

    return Work(run, lambda: results)


def version() -> str:
    """With the instruction sets that it was built for."""
    sets = re.findall(r"(AVX\w*|NEON|DOTPROD|SVE|MATMUL_INT8) = 1", llama.llama_print_system_info().decode())
    return f"from llama-cpp-python {llama.__version__} ({', '.join(sets) or 'no SIMD'})"


if __name__ == "__main__":
    llama.llama_backend_init()
    serve({"language": language}, version)
