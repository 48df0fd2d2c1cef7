"""Which library multiplies matrices of floats on a CPU. Only the rounding differs."""

import contextlib
from collections.abc import Iterator

import torch

_PRODUCTS = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]


@contextlib.contextmanager
def onednn_on_amd() -> Iterator[None]:
    """There MKL, the default, has under half its speed.

    Only for shapes that recur: oneDNN compiles each new one, and keeps it in memory.
    """
    features, before = torch.cpu.get_capabilities(), _PRODUCTS.fp32_precision
    # PyTorch's only switch to oneDNN is leave to use 16 bits, which it takes only with AMX.
    if features.get("avx512_bf16") and not features.get("amx_bf16"):
        _PRODUCTS.fp32_precision = "bf16"
    try:
        yield
    finally:
        _PRODUCTS.fp32_precision = before


def goes_to_onednn(operand: torch.Tensor) -> bool:
    return operand.is_cpu and _PRODUCTS.fp32_precision == "bf16"
