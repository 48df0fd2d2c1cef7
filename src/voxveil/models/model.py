"""A model from its name to its weights in memory."""

import functools
import hashlib
import logging
import os
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voxveil.errors import ModelError
from voxveil.models.cloners.commands import Runnable, UserCommand
from voxveil.models.sources import LocalFiles, Source
from voxveil.storage import file_sha256
from voxveil.validation import Validated

if TYPE_CHECKING:
    from voxveil.models.verifiers.base import Verifier
    from voxveil.models.voices import Voice

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Architecture:
    kind: str
    loader: str = ""  # "module:name" under voxveil.models, imported only when a model is loaded
    weight_files: tuple[str, ...] = ()  # what to look for in a user's folder
    needs_back_end: bool = False  # its embeddings must be centred and whitened to be compared
    eight_bits: bool = False  # never a verifier: its scores would move


_CHECKPOINT, _HUB_WEIGHTS = ("embedding_model.ckpt",), ("model.safetensors",)

ARCHITECTURES = {
    "ecapa": Architecture("verifier", "verifiers.speechbrain_models:Ecapa", _CHECKPOINT),
    "xvector": Architecture("verifier", "verifiers.speechbrain_models:XVector", _CHECKPOINT),
    "resnet": Architecture("verifier", "verifiers.speechbrain_models:SpeakerResNet", _CHECKPOINT),
    "campplus": Architecture(
        "verifier", "verifiers.campplus:CamPlusPlus", ("campplus*.bin", "campplus*.pt")
    ),
    "eres2net": Architecture("verifier", "verifiers.eres2net:ERes2Net", ("*eres2net*.ckpt",)),
    "ge2e": Architecture("verifier", "verifiers.ge2e:GE2E", ("pretrained.pt",)),
    "whisper-stats": Architecture(
        "verifier", "verifiers.statistics:WhisperStatistics", _HUB_WEIGHTS, True
    ),
    "wav2vec2-stats": Architecture(
        "verifier", "verifiers.statistics:Wav2Vec2Statistics", _HUB_WEIGHTS, True
    ),
    "whisper": Architecture("recogniser", "listeners:Recogniser", _HUB_WEIGHTS, eight_bits=True),
    "distill-mos": Architecture(
        "quality predictor", "listeners:MosPredictor", ("distill_mos*.pt",)
    ),
    "ctc": Architecture("aligner", "aligners:LetterAligner", _HUB_WEIGHTS),
    "ner": Architecture("tagger", "taggers:EntityTagger", _HUB_WEIGHTS),
    "piper": Architecture("voice", "tts.piper:PiperModel", ("*.onnx",)),
    "kokoro": Architecture("voice", "tts.kokoro:KokoroModel", ("onnx/model.onnx",)),
    "cloner": Architecture("cloner"),
}


class Calibration(Validated):
    """Thresholds on a verifier's plain cosine, for a corpus too small to give its own."""

    eer: float
    strict: float
    origin: str = "the models file"


def best_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


@dataclass(frozen=True)
class Weights:
    """A model that is on this machine."""

    name: str
    architecture: str
    path: Path
    sha256: str
    command: tuple[str, ...] = ()
    calibration: Calibration | None = None

    @property
    def identity(self) -> dict[str, str]:
        """What results record about the model that made them. It holds no path."""
        return {"name": self.name, "architecture": self.architecture, "sha256": self.sha256}

    def load(self, device: str = "cpu") -> Any:
        """The network, frozen."""
        network = self._loader()()
        try:
            network.load_weights(self.path)
        except Exception as error:  # PyTorch raises a different type for each way to be wrong
            raise ModelError(
                f"Model {self.name}: {self.path} is not a weights-only {self.architecture} "
                "checkpoint. Download it again, or correct its entry in the models file."
            ) from error
        return network.eval().requires_grad_(False).to(device)

    def load_verifier(self, device: str = "cpu") -> "Verifier":
        return self.load(device)

    def load_voice(self) -> "Voice":
        from voxveil.models.voices import Voice  # it imports Piper

        return Voice(self.path)

    def _loader(self) -> Any:
        return pkgutil.resolve_name(f"voxveil.models.{ARCHITECTURES[self.architecture].loader}")


@functools.cache
def resident(weights: Weights) -> Any:
    """The network, loaded once in a worker. It gives no gradient."""
    from voxveil.models.eight_bits import to_eight_bits

    network = weights.load(best_device())
    if ARCHITECTURES[weights.architecture].eight_bits:
        to_eight_bits(network)
    return network


@dataclass(frozen=True)
class Model:
    name: str
    architecture: str
    source: Source
    licence: str
    calibration: Calibration | None = None
    language: str | None = None  # of an aligner, a tagger or a published Piper voice

    def fetch(self) -> Weights:
        path = self.source.cached() or self._download()
        command = tuple(self.source.command()) if isinstance(self.source, Runnable) else ()
        sha256 = file_sha256(path)
        if command:  # its results also depend on its arguments, and on the files among them
            parts = [file_sha256(Path(a)) if os.path.isfile(a) else a for a in command[1:]]
            sha256 = hashlib.sha256(repr([sha256, *parts]).encode()).hexdigest()
        return Weights(
            self.name, self.architecture, path.absolute(), sha256, command, self.calibration
        )

    def _download(self) -> Path:
        remedy = "Correct its entry in the models file."
        if not isinstance(self.source, LocalFiles | UserCommand):
            log.info("Downloading %s from %s", self.name, self.source)
            remedy = (
                "Connect and run `voxveil models download`, name a local copy in a models file "
                "(--models FILE), or choose another preset (--models standard or compact)."
            )
        try:
            return self.source.download()
        except ModelError as error:
            cause = str(error).rstrip(".")
            message = f"Cannot get the model {self.name} from {self.source}: {cause}.\n{remedy}"
            raise ModelError(message) from error
