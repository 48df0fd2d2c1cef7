"""Linear layers in 8-bit integers, which an x86 CPU multiplies faster than floats."""

import torch
from torch import Tensor, nn

_LARGEST = 127


def to_eight_bits(network: nn.Module) -> None:
    """For inference only. A GPU or an older CPU would gain nothing, and keeps its floats."""
    features = torch.cpu.get_capabilities()
    if not features.get("avx2"):
        return
    # Without VNNI, pairs of products are summed in 16 bits, which 8-bit weights would overflow.
    largest = _LARGEST if features.get("avx512_vnni") or features.get("avx_vnni") else _LARGEST // 2
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear) and layer.weight.is_cpu:
                setattr(parent, name, _EightBitLinear(layer, largest))


def _steps(rows: Tensor, largest: int = _LARGEST) -> Tensor:
    highest, lowest = rows.amax(dim=-1, keepdim=True), rows.amin(dim=-1, keepdim=True)
    return torch.maximum(highest, -lowest).clamp(min=1e-20) / largest


class _EightBitLinear(nn.Module):
    """Each frame has a scale of its own, so a loud one costs the others no precision."""

    def __init__(self, layer: nn.Linear, largest_weight: int) -> None:
        super().__init__()
        steps = _steps(layer.weight, largest_weight)
        rounded = (layer.weight / steps).round().to(torch.int8)
        packed = torch.ops.onednn.qlinear_prepack(rounded, None)
        self._weights = packed, steps[:, 0], torch.zeros(len(steps), dtype=torch.long)
        self._bias = torch.zeros(()) if layer.bias is None else layer.bias.data
        self._middle = torch.tensor(_LARGEST + 1.5)  # the half makes the cast below round

    def forward(self, frames: Tensor) -> Tensor:
        steps = _steps(frames)
        shifted = torch.addcmul(self._middle, frames, 1 / steps).to(torch.int32).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            shifted, 1.0, _LARGEST + 1, *self._weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, products, steps, out=products)
