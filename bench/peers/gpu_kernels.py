"""Times PyTorch's kernels after a warm-up, on shapes that are written as wick-bench writes them."""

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


def sizes(shape: str) -> list[int]:
    return [int(size) for size in shape.split("x")]


def time_kernels(args: argparse.Namespace, dtype: torch.dtype) -> None:
    device = args.device

    def random(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device=device, dtype=dtype)

    name = str(dtype).removeprefix("torch.")
    m, n, k = sizes(args.gemm)
    a, b, bias = random(m, k), random(n, k), random(n)
    report(f"gemm/linear/{args.gemm}/{name}", device, lambda: functional.linear(a, b, bias))

    x = random(*sizes(args.conv)).contiguous(memory_format=torch.channels_last)
    weight = random(x.size(1), x.size(1), 3, 3).contiguous(memory_format=torch.channels_last)
    report(f"conv/plain/{args.conv}/{name}", device, lambda: functional.conv2d(x, weight, padding=1))

    heads = [random(*sizes(args.attention)).requires_grad_() for _ in range(3)]

    def attend() -> torch.Tensor:
        return functional.scaled_dot_product_attention(*heads, is_causal=True)

    report(f"attention/causal/{args.attention}/{name}", device, attend)
    out, upstream = attend(), random(*sizes(args.attention))
    report(
        f"attention_backward/causal/{args.attention}/{name}",
        device,
        lambda: torch.autograd.grad(out, heads, upstream, retain_graph=True),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--gemm", required=True, metavar="MxNxK")
    parser.add_argument("--conv", required=True, metavar="NxCxHxW")
    parser.add_argument("--attention", required=True, metavar="SEQUENCESxHEADSxKEYSxSIZE")
    args = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False  # as in wick
    for dtype in [torch.float32, torch.float16]:
        time_kernels(args, dtype)


if __name__ == "__main__":
    main()
