"""PyTorch's single ops: the counterparts of kernel_works.cpp."""

import ctypes
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as functional
from torch import Tensor

from bench.peers.compare.work import Arrays, Options, Work


def tensor(values: object, options: Options) -> Tensor:
    """A copy in PyTorch's own aligned memory, in the dtype and the layout that the setting asks for."""
    copy = torch.from_numpy(values).clone()
    if copy.is_floating_point():
        copy = copy.to(getattr(torch, options.get("dtype", "float32")))
    if copy.dim() == 4 and options.get("channels_last"):
        copy = copy.to(memory_format=torch.channels_last)
    return copy


def compiled_if_asked(
    function: Callable[..., Any], options: Options, dynamic: bool | None = None
) -> Callable[..., Any]:
    if not options.get("compile"):
        return function
    from torch._inductor import config, cpu_vec_isa

    # conda-forge's PyTorch keeps SLEEF in a library that Inductor does not link. Its probe for SIMD then fails, and it
    # quietly writes scalar code.
    if (sleef := Path(sys.base_prefix, "lib/libsleef.so")).exists():
        ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
        config.cpp.vec_isa_ok = True
    if not cpu_vec_isa.pick_vec_isa():
        raise RuntimeError("torch.compile finds no SIMD instructions that it can use, so its times would be unfair")
    result: Callable[..., Any] = torch.compile(function, dynamic=dynamic)
    return result


def keeping_results(compute: Callable[[], Sequence[Tensor]]) -> Work:
    """The results are those of the last timed run. They are freed before the next, as a loop would free them."""
    last: Sequence[Tensor] = ()

    def run() -> float:
        nonlocal last
        start = time.perf_counter()
        last = ()
        last = compute()
        return time.perf_counter() - start

    return Work(run, lambda: {str(i): result.detach().float().numpy() for i, result in enumerate(last)})


def forward_and_backward(options: Options, inputs: Arrays, names: str, forward: Callable[..., Tensor]) -> Work:
    """The results are the gradient of each input, and then the output."""
    leaves = [tensor(inputs[name], options).requires_grad_() for name in names.split()]
    upstream = tensor(inputs["upstream"], options)
    forward = compiled_if_asked(forward, options)

    def compute() -> Sequence[Tensor]:
        output = forward(*leaves)
        return (*torch.autograd.grad(output, leaves, upstream), output)

    return keeping_results(compute)


def linear(options: Options, inputs: Arrays) -> Work:
    x, weight, bias = (tensor(inputs[name], options) for name in ("x", "weight", "bias"))
    return keeping_results(lambda: (functional.linear(x, weight, bias),))


def convolution(options: Options, inputs: Arrays) -> Work:
    geometry = [options[name] for name in ("stride", "padding", "dilation", "groups")]
    return forward_and_backward(options, inputs, "x weight", lambda x, w: functional.conv2d(x, w, None, *geometry))


def attention(options: Options, inputs: Arrays) -> Work:
    def forward(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        grouped = query.size(1) != key.size(1)
        return functional.scaled_dot_product_attention(
            query, key, value, is_causal=options["causal"], enable_gqa=grouped
        )

    def unfused(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return forward(query, key, value)

    return forward_and_backward(options, inputs, "query key value", unfused if options.get("unfused") else forward)


def layer_norm(options: Options, inputs: Arrays) -> Work:
    return forward_and_backward(
        options, inputs, "x weight bias", lambda x, w, b: functional.layer_norm(x, w.shape, w, b)
    )


def dropout(options: Options, inputs: Arrays) -> Work:
    x, probability = tensor(inputs["x"], options), options["percent"] / 100
    forward = compiled_if_asked(lambda x: functional.dropout(x, probability), options)
    return keeping_results(lambda: (forward(x),))


def gelu(options: Options, inputs: Arrays) -> Work:
    x = tensor(inputs["x"], options)
    forward = compiled_if_asked(lambda x: functional.gelu(x, approximate="tanh"), options)
    return keeping_results(lambda: (forward(x),))


WORKS = {work.__name__: work for work in (linear, convolution, attention, layer_norm, dropout, gelu)}
