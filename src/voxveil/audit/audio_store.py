"""The audit's audio in the work folder, named by content so that equal audio is judged once."""

import hashlib
from pathlib import Path

import numpy as np
import soundfile

from voxveil.audio import Waveform
from voxveil.audio.encoding import encode
from voxveil.buckets import local_copy
from voxveil.errors import VoxveilError
from voxveil.schemas.audit_cache import CACHE
from voxveil.storage import write_atomically


def keep(work: Path, samples: Waveform) -> str:
    if not np.isfinite(samples).all():
        raise VoxveilError("an attack gave audio that is not finite")
    encoded = encode(samples, "wav")
    name = f"{CACHE}/audio/{hashlib.sha256(encoded).hexdigest()[:32]}.wav"
    write_atomically(work / name, encoded)
    return name


def load(work: Path, name: str) -> Waveform:
    return soundfile.read(local_copy(work / name), dtype="float32")[0]
