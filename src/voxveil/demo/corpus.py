"""Eight voices that belong to nobody: Piper's, each shifted in pitch, warped, and in a room."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import signal

from voxveil.audio import Waveform
from voxveil.audio.encoding import encode
from voxveil.audio.warps import warp_envelope
from voxveil.models.model import Weights
from voxveil.progress import progress_bar
from voxveil.storage import write_atomically

# Each is applied to every base voice: a factor on all frequencies, then a warp of the formants.
_VARIATIONS = ((0.82, -0.03), (0.92, 0.14), (1.1, -0.14), (1.22, 0.03))

_ROOM_SAMPLES, _ECHO = 800, 1.0
_OPENINGS = (
    "The ferry left the harbour an hour before sunrise",
    "A thin layer of frost covered the orchard",
    "The library keeps its oldest maps in the basement",
    "Fresh bread was cooling on the kitchen table",
    "Two engineers measured the bridge from end to end",
    "Heavy clouds gathered above the northern valley",
    "The museum opened a new room for musical instruments",
    "Children were flying yellow kites along the beach",
)
_ENDINGS = (
    "and nobody in the village seemed to notice",
    "while the morning train waited at the station",
    "although the weather had changed during the night",
    "just as the evening newspaper had promised",
    "but the photographs were never printed",
    "so we decided to stay for another week",
)


def synthesise_corpus(folder: Path, bases: Sequence[Weights]) -> None:
    """A folder per speaker, with transcripts. Clips that are there already are kept."""
    voices = [
        (voice, *variation)
        for voice in (base.load_voice() for base in bases)
        for variation in _VARIATIONS
    ]
    with progress_bar("speak", len(voices) * len(_ENDINGS), "clips") as bar:
        for speaker, (voice, pitch, alpha) in enumerate(voices):
            for number, ending in enumerate(_ENDINGS):
                clip = folder / f"voice-{speaker + 1}" / f"{number + 1}.flac"
                if not clip.exists():
                    text = f"{_OPENINGS[(speaker + number) % len(_OPENINGS)]}, {ending}."
                    speech = _recorded(warp_envelope(voice.speak(text, pitch), alpha), speaker)
                    write_atomically(clip.with_suffix(".txt"), f"{text}\n".encode())
                    write_atomically(clip, encode(speech, "flac"))
                bar.update()


def _recorded(speech: Waveform, speaker: int) -> Waveform:
    """Real speakers each have a room of their own, and a verifier goes by that too."""
    room = np.random.default_rng(speaker).standard_normal(_ROOM_SAMPLES)
    room *= np.logspace(0, -3, _ROOM_SAMPLES)
    room *= _ECHO / np.linalg.norm(room)
    room[0] = 1
    return signal.fftconvolve(speech, room).astype(np.float32)
