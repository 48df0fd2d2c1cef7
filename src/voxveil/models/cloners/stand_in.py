"""A small cloner that needs no zero-shot model: python -m MODULE WHISPER VOICE...

A public voice reads the text at the reference's pitch. Then each frame's spectral envelope is
swapped for that of the reference's frames which sound most like it. It speaks English only.
"""

import functools
import math
import sys
from pathlib import Path

import numpy as np
import soundfile
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import at_level_of, within_full_scale
from voxveil.audio.pitch import median_pitch
from voxveil.audio.spectra import istft, log_envelope, stft
from voxveil.models.cloners.serving import Clone, serve
from voxveil.models.voices import Voice
from voxveil.models.whisper_weights import EarlyEncoder

_ENCODER_BLOCKS = 3
_NEIGHBOURS = 4
_MOST_SEMITONES = 7


def load(whisper: Path, voice_files: list[Path]) -> Clone:
    encoder = EarlyEncoder(whisper, _ENCODER_BLOCKS).eval().requires_grad_(False)
    voices = [Voice(path) for path in voice_files]

    def sounds(speech: Waveform) -> torch.Tensor:
        """What each 10 ms frame says, with what the whole clip has in common taken out."""
        frames = encoder(torch.from_numpy(speech)[None])[0]
        frames = frames - encoder.encoder.positional_embedding[: len(frames)]
        return normalize((frames - frames.mean(0)) / frames.std(0)).repeat_interleave(2, dim=0)

    @functools.lru_cache(maxsize=64)
    def read_out(voice: Voice, text: str, semitones: int) -> tuple[Waveform, torch.Tensor]:
        speech = voice.speak(text, 2 ** (semitones / 12))
        return speech, sounds(speech)

    def clone(request: dict[str, str]) -> None:
        reference, _ = soundfile.read(request["reference"], dtype="float32")
        text, pitch = request["text"], median_pitch(reference)
        gaps = {v: 12 * math.log2(pitch / median_pitch(read_out(v, text, 0)[0])) for v in voices}
        voice = min(gaps, key=lambda candidate: abs(gaps[candidate]))
        semitones = max(-_MOST_SEMITONES, min(_MOST_SEMITONES, round(gaps[voice])))
        speech, spoken = read_out(voice, text, semitones)
        nearest = (spoken @ sounds(reference).T).topk(_NEIGHBOURS).indices.numpy()
        cloned = at_level_of(_swap_envelopes(speech, reference, nearest), reference)
        soundfile.write(request["output"], within_full_scale(cloned), SAMPLE_RATE)

    return clone


def _swap_envelopes(speech: Waveform, reference: Waveform, nearest: NDArray[np.int64]) -> Waveform:
    spectrum, theirs = stft(speech), log_envelope(stft(reference))
    frames = np.minimum(np.arange(spectrum.shape[1]), len(nearest) - 1)
    borrowed = theirs[:, np.minimum(nearest[frames], theirs.shape[1] - 1)].mean(axis=2)
    return istft(spectrum * np.exp(borrowed - log_envelope(spectrum)), len(speech))


if __name__ == "__main__":
    whisper_file, *voice_paths = map(Path, sys.argv[1:])
    serve(lambda: load(whisper_file, voice_paths))
