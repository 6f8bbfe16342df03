"""Times PyTorch's kernels on the shapes that `wick-bench --device cuda` has too."""

import argparse
import time
from collections.abc import Callable

import torch
import torch.nn.functional as functional


def report(name: str, device: str, work: Callable[[], object]) -> None:
    def seconds(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        if device != "cpu":
            torch.cuda.synchronize(device)
        return (time.perf_counter() - start) / repeats

    seconds(1)
    repeats = 1 + int(0.01 / seconds(1))
    print(f"{name:56}{1e6 * sorted(seconds(repeats) for _ in range(5))[2]:12.1f} us")


def time_kernels(device: str, dtype: torch.dtype) -> None:
    def random(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device=device, dtype=dtype)

    name = str(dtype).removeprefix("torch.")
    a, b, bias = random(4096, 4096), random(4096, 4096), random(4096)
    report(f"gemm/linear/4096x4096x4096/{name}", device, lambda: functional.linear(a, b, bias))

    x = random(8, 64, 56, 56).contiguous(memory_format=torch.channels_last)
    weight = random(64, 64, 3, 3).contiguous(memory_format=torch.channels_last)
    report(f"conv/plain/8x64x56x56/{name}", device, lambda: functional.conv2d(x, weight, padding=1))

    heads = [random(1, 12, 1024, 64).requires_grad_() for _ in range(3)]

    def attend() -> torch.Tensor:
        return functional.scaled_dot_product_attention(*heads, is_causal=True)

    report(f"attention/causal/1x12x1024x64/{name}", device, attend)
    out, upstream = attend(), random(1, 12, 1024, 64)
    report(
        f"attention_backward/causal/1x12x1024x64/{name}",
        device,
        lambda: torch.autograd.grad(out, heads, upstream, retain_graph=True),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    torch.backends.cudnn.allow_tf32 = False  # as in wick
    for dtype in [torch.float32] if device == "cpu" else [torch.float32, torch.float16]:
        time_kernels(device, dtype)


if __name__ == "__main__":
    main()
