"""Public synthetic voices."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import soxr
from piper import PiperVoice, SynthesisConfig

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.errors import ModelError


class Voice:
    def __init__(self, path: Path) -> None:
        self._piper = PiperVoice.load(path)

    def speak(self, text: str, pitch: float = 1.0) -> Waveform:
        """Always the same samples. `pitch` scales every frequency, and leaves the pace."""
        config = SynthesisConfig(length_scale=pitch, noise_scale=0, noise_w_scale=0, volume=0.5)
        chunks = [chunk.audio_float_array for chunk in self._piper.synthesize(text, config)]
        rate = self._piper.config.sample_rate
        return soxr.resample(np.concatenate(chunks), rate * pitch, SAMPLE_RATE).astype(np.float32)


def read_config(path: Path) -> dict[str, Any]:
    try:
        return json.loads(Path(f"{path}.json").read_bytes())
    except (OSError, ValueError):
        raise ModelError(f"The voice {path} needs Piper's {path.name}.json beside it.") from None


def language_of(path: Path) -> str:
    """Without its region, as in `en`."""
    config = read_config(path)
    named = config.get("language", {}).get("code") or config.get("espeak", {}).get("voice", "")
    return re.split("[-_]", named)[0].lower()
