"""Word onsets from Whisper's cross-attention, without padding the audio to 30 s."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import gelu
from whisper.audio import N_SAMPLES, N_SAMPLES_PER_TOKEN, TOKENS_PER_SECOND
from whisper.model import Whisper, disable_sdpa
from whisper.tokenizer import get_tokenizer

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.models.aligners import untimed
from voxveil.models.monotonic_alignment import find_monotonic_path
from voxveil.models.whisper_weights import log_mels

_PADDING_SAMPLES = SAMPLE_RATE  # the onsets then agree with those of a 30 s window
# Median error against a CTC aligner on English speech: whisper-tiny is late, and larger ones early.
_TINY_LAYER_COUNT, _TINY_LAG_S, _LARGER_LAG_S = 4, 0.07, -0.06


@torch.no_grad()
def align_words(
    network: Whisper, samples: Waveform, words: Sequence[str], language: str
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Return each word's onset in seconds, and the mean probability of its tokens.

    `samples` last at most 29 s. A word that follows a space begins with one.
    """
    tokenizer = get_tokenizer(
        True, num_languages=network.num_languages, language=language.partition("-")[0]
    )
    word_tokens = [tokenizer.encode(word, disallowed_special=()) for word in words]
    prompt = [*tokenizer.sot_sequence, tokenizer.no_timestamps]
    text_tokens = [token for tokens in word_tokens for token in tokens]
    frame_count = len(samples) // N_SAMPLES_PER_TOKEN
    if len(text_tokens) >= min(network.dims.n_text_ctx - len(prompt), frame_count):
        return untimed(len(words), len(samples) / SAMPLE_RATE)[:, 0], np.zeros(len(words))

    features = _encode_audio(network, samples)
    scores: list[torch.Tensor] = []
    hooks = [
        block.cross_attn.register_forward_hook(lambda _, __, outputs: scores.append(outputs[1][0]))
        for block in network.decoder.blocks
    ]
    try:
        with disable_sdpa():
            tokens = torch.tensor([prompt + text_tokens], device=features.device)
            logits = network.decoder(tokens, features)[0, len(prompt) - 1 : -1, : tokenizer.eot]
    finally:
        for hook in hooks:
            hook.remove()
    probabilities = logits.softmax(dim=1)[range(len(text_tokens)), text_tokens].cpu().numpy()

    heads = torch.stack(
        [scores[layer][head] for layer, head in network.alignment_heads.indices().T]
    )
    weights = heads[..., :frame_count].softmax(dim=2)
    weights = (weights / weights.norm(dim=1, keepdim=True).clamp(min=1e-12)).mean(dim=0)
    # The row of each position attends to the token that it predicts.
    path = find_monotonic_path(weights[len(prompt) - 1 :].cpu().numpy())
    counts = np.array([len(tokens) for tokens in word_tokens])
    firsts = np.cumsum(counts) - counts
    onsets = np.searchsorted(path, firsts) / TOKENS_PER_SECOND
    lag = _TINY_LAG_S if network.dims.n_text_layer == _TINY_LAYER_COUNT else _LARGER_LAG_S
    return (onsets - lag).clip(0), np.add.reduceat(probabilities, firsts) / counts


def _encode_audio(network: Whisper, samples: Waveform) -> torch.Tensor:
    padded = torch.from_numpy(np.pad(samples, (0, _PADDING_SAMPLES))[None, :N_SAMPLES])
    encoder, mels = network.encoder, log_mels(padded.to(network.device), network.dims.n_mels)
    frames = gelu(encoder.conv2(gelu(encoder.conv1(mels)))).mT
    frames = frames + encoder.positional_embedding[: frames.shape[1]]
    for block in encoder.blocks:
        frames = block(frames)
    return encoder.ln_post(frames)
