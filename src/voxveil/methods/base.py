"""What a method provides to the stages around it."""

from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from pydantic import Field

from voxveil.audio import Waveform
from voxveil.models.model import Weights
from voxveil.models.tts.base import VoiceDraw
from voxveil.schemas.tables import Clip
from voxveil.validation import Validated

if TYPE_CHECKING:
    from torch import Tensor

    from voxveil.models.verifiers.base import Verifier
    from voxveil.models.whisper_weights import EarlyEncoder

Tensors = dict[str, Waveform]


class MethodSettings(Validated):
    train_ratio: float = Field(0.7, gt=0, le=1)


class ChunkFilter(Protocol):
    def push(self, chunk: Waveform) -> Waveform: ...

    def flush(self) -> Waveform:
        """Whatever of the stream is still held back."""


class Perturbation(Protocol):
    """One speaker's trained protection."""

    def apply(self, clip: Waveform) -> Waveform:
        """A whole clip, protected at its own level."""

    def stream(self, level: float | None) -> ChunkFilter:
        """Protects successive chunks, at a fixed speech level or else at the one it hears."""


@dataclass(frozen=True)
class Material:
    """What one speaker is trained on and against."""

    clips: Sequence[Waveform]
    surrogates: Mapping[Weights, "Verifier"]
    held_out: Sequence[Waveform] = ()
    strangers: Sequence[Sequence[Waveform]] = ()  # other speakers of the corpus
    guide: "EarlyEncoder | None" = None  # hears whether the words have changed


@dataclass(frozen=True)
class Turn:
    """One step of training. Speakers whose turns differ only in the values of `own` share it.

    So `loss` is a plain function that draws nothing, and branches on no tensor's value.
    """

    loss: Callable[..., tuple["Tensor", ...]]  # of `own` and `common`; the loss, then what to keep
    own: Any  # tensors, in any nest of tuples
    common: tuple[Hashable, ...] = ()


# It is resumed with what was kept, once the loss has left its gradients, and returns the speaker's
# tensors. It raises ShortfallError if the speaker cannot be protected.
Training = Generator[Turn, Sequence["Tensor"], Tensors]
Trainer = Callable[[Material, Any, np.random.Generator], Training]


@dataclass(frozen=True)
class Method:
    version: int  # raised when stored perturbations must be trained again
    settings: type[MethodSettings]
    trainer: str  # "module:function", so that applying a perturbation never imports PyTorch
    load: Callable[[Tensors], Perturbation] | None  # None if it has a `renderer`
    cost: float  # CPU seconds to treat a second of speech, roughly
    limits: str  # what the summary and the data card must tell the reader
    guided: bool = False  # its training needs strangers and the guide
    training_cost: float = 20  # CPU seconds for a speaker, roughly
    preset_surrogates: int | None = None  # how many of a preset's surrogates it takes, if not all
    # Synthesizes each clip in the pseudo-voice that the trainer stored for its speaker.
    renderer: "Sanitizer | None" = None


@dataclass(frozen=True)
class Utterance:
    samples: Waveform
    language: str = "en"
    text: str | None = None
    sex: str | None = None
    level: float | None = None  # of the whole clip, where the samples are a piece of it
    voice: VoiceDraw | None = None  # for a method that draws voices
    # For a method that synthesizes without keeping word times, both in seconds of `samples`:
    span_s: tuple[float, float] | None = None  # only the words in this span are spoken
    tone_times_s: tuple[float, ...] = ()  # a tone is inserted at each


@dataclass(frozen=True)
class Equipment:
    """The models that a sanitizer works with, for one language."""

    encoder: Weights | None = None
    voices: tuple[Weights, ...] = ()
    converter: Path | None = None
    aligner: Weights | None = None  # a CTC model or Whisper, for word times

    @property
    def models(self) -> tuple[Weights, ...]:
        return tuple(filter(None, (self.encoder, *self.voices, self.aligner)))


Disguise = Callable[[Utterance, np.random.Generator], Waveform]


@dataclass(frozen=True)
class Sanitizer:
    """A method that hides who speaks. It knows nothing of the speaker but the clip."""

    version: int  # raised when the same inputs give other audio
    settings: type[Validated]
    load: str  # "module:function", of the settings and the equipment, giving a Disguise
    cost: float
    limits: str
    speaks: bool = False  # in a public voice, so it needs one for each language
    keeps_time: bool = True  # its words stay where they were
    needs_whole_clip: bool = False  # if not, a long clip is transformed in chunks
    aligns_words: bool = False  # it needs `Equipment.aligner`
    draws_voices: bool = False  # it needs `Utterance.voice`
    unhashed_settings: frozenset[str] = frozenset()  # left out of the transform id
    # What else of a clip decides its audio, under these settings.
    heeds: Callable[[Clip, Any], object] = lambda clip, settings: None
