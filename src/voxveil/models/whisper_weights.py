"""openai-whisper's networks, from the files that OpenAI publishes on Hugging Face."""

import contextlib
import re
from pathlib import Path
from typing import Any

import torch
import whisper
from safetensors import safe_open
from torch import Tensor
from torch.nn.functional import gelu
from whisper.audio import HOP_LENGTH, N_FFT, N_SAMPLES, mel_filters
from whisper.model import AudioEncoder, ModelDimensions, TextDecoder, Whisper, disable_sdpa

from voxveil.models.products import goes_to_onednn

_HEAD_SIZE = 64
# By width and depth: the models for which it is known which heads follow the time of a word.
_SIZES = {(384, 4): "tiny", (512, 6): "base", (768, 12): "small", (1024, 24): "medium"}
# The hub's name for each part, and openai-whisper's. They are applied in this order.
_RENAMED = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    r"self_attn_layer_norm": "attn_ln",
    r"encoder_attn_layer_norm": "cross_attn_ln",
    r"final_layer_norm": "mlp_ln",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "out",
    r"fc1": "mlp.0",
    r"fc2": "mlp.2",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
    r"^encoder\.layer_norm": "encoder.ln_post",
    r"^decoder\.layer_norm": "decoder.ln",
}


def _read(path: Path, part: str = "") -> dict[str, Tensor]:
    weights = {}
    with safe_open(path, "pt") as file:
        for stored in file.keys():  # noqa: SIM118 - it is not a dict
            name = stored
            for pattern, replacement in _RENAMED.items():
                name = re.sub(pattern, replacement, name)
            if name.startswith(part):
                weights[name.removeprefix(part)] = file.get_tensor(stored)
    return weights


class _Uninitialised(torch.overrides.TorchFunctionMode):
    """Drawing random weights takes longer than loading those that replace them."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_draw = getattr(func, "__module__", None) == "torch.nn.init"
        return None if is_draw else func(*args, **kwargs or {})


class _Decoder(torch.nn.Module):
    """Whisper's own, with its largest product made a layer, so that it can run in 8 bits."""

    def __init__(self, stock: TextDecoder) -> None:
        super().__init__()
        self.words, self.places = stock.token_embedding, stock.positional_embedding
        self.blocks, self.norm, self.mask = stock.blocks, stock.ln, torch.nn.Buffer(stock.mask)
        self.logits = torch.nn.Linear(1, 1, bias=False)
        self.logits.weight = stock.token_embedding.weight

    def forward(self, tokens: Tensor, speech: Tensor, kv_cache: Any = None) -> Tensor:
        done = kv_cache[self.blocks[0].attn.key].shape[1] if kv_cache else 0
        states = self.words(tokens) + self.places[done : done + tokens.shape[1]]
        for block in self.blocks:
            states = block(states, speech, self.mask, kv_cache)
        return self.logits(self.norm(states))


def load_whisper(path: Path) -> Whisper:
    weights = _read(path)
    weights.pop("proj_out.weight", None)  # a copy of the token embedding
    width, mels, _ = weights["encoder.conv1.weight"].shape

    def sizes(part: str) -> tuple[int, int, int, int]:
        blocks = sum(name.startswith(part) and name.endswith("mlp_ln.bias") for name in weights)
        return len(weights[f"{part}.positional_embedding"]), width, width // _HEAD_SIZE, blocks

    vocabulary = len(weights["decoder.token_embedding.weight"])
    with _Uninitialised():
        model = Whisper(ModelDimensions(mels, *sizes("encoder"), vocabulary, *sizes("decoder")))
    model.load_state_dict(weights)
    model.decoder = _Decoder(model.decoder)
    if size := _SIZES.get((width, model.dims.n_text_layer)):
        model.set_alignment_heads(whisper._ALIGNMENT_HEADS[size])
    return model.eval().requires_grad_(False)


def log_mels(waveforms: Tensor, mels: int) -> Tensor:
    """Whisper's own function would floor every row of a batch by the loudest of them all."""
    window = torch.hann_window(N_FFT, device=waveforms.device)
    spectra = torch.stft(waveforms, N_FFT, HOP_LENGTH, window=window, return_complex=True)
    powers = mel_filters(waveforms.device, mels) @ spectra[..., :-1].abs().square()
    bels = powers.clamp(min=1e-10).log10()
    return bels.maximum(bels.amax(dim=(1, 2), keepdim=True) - 8) / 4 + 1


class EarlyEncoder(torch.nn.Module):
    """The encoder, or its first blocks, without the padding to 30 s. 50 frames a second."""

    def __init__(self, path: Path, blocks: int | None = None) -> None:
        super().__init__()
        weights = _read(path, "encoder.")
        width, self._mels, _ = weights["conv1.weight"].shape
        blocks = blocks or sum(name.endswith("mlp_ln.bias") for name in weights)
        context = len(weights["positional_embedding"])
        with _Uninitialised():
            self.encoder = AudioEncoder(self._mels, context, width, width // _HEAD_SIZE, blocks)
        self.encoder.load_state_dict({name: weights[name] for name in self.encoder.state_dict()})

    def forward(self, waveforms: Tensor) -> Tensor:
        return self.each_block(waveforms)[-1]

    def each_block(self, waveforms: Tensor) -> list[Tensor]:
        levelled = 0.05 * waveforms / (waveforms.std(dim=1, keepdim=True) + 1e-7)
        mels = log_mels(levelled[:, :N_SAMPLES], self._mels)
        frames = gelu(self.encoder.conv2(gelu(self.encoder.conv1(mels)))).transpose(1, 2)
        outputs = [frames + self.encoder.positional_embedding[: frames.shape[1]]]
        # Fused attention calls oneDNN for many small tiles, which costs more than it saves.
        with disable_sdpa() if goes_to_onednn(frames) else contextlib.nullcontext():
            for block in self.encoder.blocks:
                outputs.append(block(outputs[-1]))
        return outputs[1:]
