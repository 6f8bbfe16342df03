"""The worker for PyTorch, and for torchvision, Transformers and PEFT on top of it."""

import sys

import torch

from bench.peers.compare import pytorch_kernels, pytorch_models
from bench.peers.compare.work import serve


def version() -> str:
    libraries = [name for name in ("torchvision", "transformers", "peft") if name in sys.modules]
    blas = "MKL" if torch.backends.mkl.is_available() else "no MKL"
    own = f"{torch.__version__} ({blas}, {torch.backends.cpu.get_cpu_capability()})"
    return ", ".join([own, *(f"{name} {sys.modules[name].__version__}" for name in libraries)])


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    serve(pytorch_kernels.WORKS | pytorch_models.WORKS, version)
