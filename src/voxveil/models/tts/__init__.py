"""Text-to-speech models behind one interface. Importing this package loads no back end."""

import functools
import pkgutil

from voxveil.models.model import ARCHITECTURES, Weights
from voxveil.models.tts.base import TtsModel


@functools.lru_cache(maxsize=4)
def load_tts_model(checkpoints: tuple[Weights, ...], language: str) -> TtsModel:
    """Load the TTS model for `language` from `checkpoints`, which share one architecture."""
    loader = ARCHITECTURES[checkpoints[0].architecture].loader
    paths = [checkpoint.path for checkpoint in checkpoints]
    return pkgutil.resolve_name(f"voxveil.models.{loader}")(paths, language)
