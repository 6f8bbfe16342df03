"""Runs llama.cpp: its library through llama-cpp-python, and the converter of the sources that WICK_LLAMA_CPP names."""

import ctypes
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy


def convert(jobs):
    """Each job is a folder, a file and further flags. The converter brings its own gguf package, hence the process."""
    jobs = [list(map(str, job)) for job in jobs]
    result = subprocess.run([sys.executable, "-P", __file__, json.dumps(jobs)], capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode()[-3000:]


def quantize(source, out, name):
    import llama_cpp

    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{name.upper()}")
    assert llama_cpp.llama_model_quantize(bytes(source), bytes(out), ctypes.byref(options)) == 0
    return out


def logits(path, tokens, adapter=None):
    """With keys and values in float32, so that only the weights' types round."""
    import llama_cpp

    llama_cpp.llama_backend_init()
    model = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
    assert model, f"llama.cpp refuses {path}"
    options = llama_cpp.llama_context_default_params()
    options.n_ctx = options.n_batch = options.n_ubatch = 256
    options.n_threads = options.n_threads_batch = 2
    options.type_k = options.type_v = llama_cpp.GGML_TYPE_F32
    options.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
    context = llama_cpp.llama_init_from_model(model, options)
    if adapter:
        lora = llama_cpp.llama_adapter_lora_init(model, bytes(adapter))
        assert lora, f"llama.cpp refuses {adapter}"
        adapters = (llama_cpp.llama_adapter_lora_p_ctypes * 1)(lora)
        assert llama_cpp.llama_set_adapters_lora(context, adapters, 1, (ctypes.c_float * 1)(1)) == 0
    batch = llama_cpp.llama_batch_init(len(tokens), 0, 1)
    batch.n_tokens = len(tokens)
    for i, token in enumerate(tokens):
        batch.token[i], batch.pos[i], batch.n_seq_id[i], batch.logits[i] = token, i, 1, True
        batch.seq_id[i][0] = 0
    assert llama_cpp.llama_decode(context, batch) == 0
    size = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))
    result = numpy.ctypeslib.as_array(llama_cpp.llama_get_logits(context), (len(tokens), size)).copy()
    llama_cpp.llama_batch_free(batch)
    llama_cpp.llama_free(context)
    llama_cpp.llama_model_free(model)
    return result


def run_converter(jobs):
    """The converter knows tokenizers by their checksums, so a folder without one gets a file without one."""
    sources = Path(os.environ["WICK_LLAMA_CPP"])
    sys.path[:0] = [str(sources), str(sources / "gguf-py")]
    from conversion.base import TextModel

    usual = TextModel.prepare_metadata

    def prepare_metadata(self, vocab_only):
        if not (self.dir_model / "tokenizer_config.json").exists():
            self.set_vocab = lambda: self.gguf_writer.add_tokenizer_model("none")
            self.gguf_writer.add_vocab_size(self.hparams["vocab_size"])
        usual(self, vocab_only)

    TextModel.prepare_metadata = prepare_metadata
    for folder, out, *flags in jobs:
        tokenizer = Path(folder, "tokenizer.json")
        if is_lent := not tokenizer.exists():  # Gemma's embedding is cut to its length
            size = json.loads(Path(folder, "config.json").read_text())["vocab_size"]
            tokenizer.write_text(json.dumps({"model": {"vocab": [""] * size}, "added_tokens": []}))
        sys.argv = ["convert", folder, "--outfile", out, *flags]
        runpy.run_path(str(sources / "convert_hf_to_gguf.py"), run_name="__main__")
        if is_lent:
            tokenizer.unlink()


if __name__ == "__main__":
    run_converter(json.loads(sys.argv[1]))
