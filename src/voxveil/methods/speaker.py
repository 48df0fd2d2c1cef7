"""Training speakers, from their files to their stored perturbations."""

import functools
import itertools
import pkgutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.files import read_pieces
from voxveil.audio.levels import frame_powers, level_of_frames
from voxveil.audio.sources import check_unchanged
from voxveil.errors import ShortfallError, VoxveilError
from voxveil.keys import Key
from voxveil.methods import PROTECTORS
from voxveil.methods.base import Material, MethodSettings, Perturbation, Tensors, Trainer, Training
from voxveil.methods.store import Record, save_perturbation
from voxveil.models.model import ARCHITECTURES, Weights, best_device

if TYPE_CHECKING:
    from voxveil.models.verifiers.base import Verifier
    from voxveil.models.whisper_weights import EarlyEncoder

# These bound the time and memory of a speaker, however much they said.
MAX_TRAINING_CLIPS = 32
MAX_HELD_OUT_CLIPS = 4
STRANGERS = 12
STRANGER_CLIPS = 3
FEW_CLIPS = 3  # a speaker with no more has none to spare
_EXCERPT_SAMPLES = 10 * SAMPLE_RATE
_STRETCHES_HELD = 12  # a longer clip is decoded again
_QUIETEST_EXCERPT = 0.3  # of the clip's level; below it an excerpt is mostly pause


@dataclass(frozen=True)
class SpeakerTask:
    destination: Path
    method: str
    settings: MethodSettings
    surrogates: tuple[Weights, ...]
    key: Key
    training: dict[str, str]  # each clip's source, by its SHA-256
    held_out: dict[str, str]
    strangers: tuple[dict[str, str], ...] = ()
    guide: Weights | None = None

    def run(self) -> None:
        self.run_together([self])

    @staticmethod
    def run_together(tasks: Sequence["SpeakerTask"]) -> None:
        from voxveil.methods.together import train_together  # it imports PyTorch

        begun = [(task, *_begin(task)) for task in tasks if not task.destination.exists()]
        results = train_together([training for *_, training in begun])
        for (task, material, _), result in zip(begun, results, strict=True):
            _store(task, material, result)


def split_clips(
    paths: dict[str, str], train_ratio: float, key: Key
) -> tuple[dict[str, str], dict[str, str]]:
    """Clips to train on, at least one, and clips to check the result on."""
    shuffled = sorted(paths.items(), key=lambda clip: key.derive("order", clip[0]))
    cut = max(1, round(train_ratio * len(shuffled)))
    return dict(shuffled[:cut][:MAX_TRAINING_CLIPS]), dict(shuffled[cut:][:MAX_HELD_OUT_CLIPS])


def _begin(task: SpeakerTask) -> tuple[Material, Training]:
    method = PROTECTORS[task.method]
    surrogates, guide = load_models(task.surrogates, task.guide)
    generator, aside = task.key.generator("training"), task.key.generator("aside")
    clips = _excerpts(task.training, MAX_TRAINING_CLIPS, generator)
    held_out = _excerpts(task.held_out, MAX_HELD_OUT_CLIPS, aside)
    if method.guided and not held_out and len(clips) > FEW_CLIPS:  # long clips have some to spare
        spared = min(MAX_HELD_OUT_CLIPS, len(clips) // 4)
        clips, held_out = clips[:-spared], clips[-spared:]
    material = Material(
        clips=clips,
        surrogates=surrogates,
        held_out=held_out,
        strangers=[_excerpts(clips, STRANGER_CLIPS, aside) for clips in task.strangers],
        guide=guide,
    )
    trainer: Trainer = pkgutil.resolve_name(method.trainer)
    return material, trainer(material, task.settings, generator)


def _store(task: SpeakerTask, material: Material, result: Tensors | ShortfallError) -> None:
    """A shortfall is stored too, so that no later run pays for it again."""
    method = PROTECTORS[task.method]
    tensors, shortfall = (result, None) if isinstance(result, dict) else ({}, str(result))
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise VoxveilError("the perturbation is not finite")
    record = Record(
        method=task.method,
        method_version=method.version,
        settings=task.settings.model_dump(),
        surrogates=[weights.identity for weights in task.surrogates],
        device=best_device(),
        trained_on=list(task.training),
        held_out=list(task.held_out),
        held_out_similarity=(
            _similarity(method.load(tensors), material) if tensors and method.load else None
        ),
        shortfall=shortfall,
        narrow=method.guided and not material.held_out,
    )
    if not task.destination.exists():  # a node that was given up for lost may still finish
        save_perturbation(task.destination, tensors, record)


def _similarity(perturbation: Perturbation, material: Material) -> float | None:
    """Of held-out clips, protected, to themselves. A plain cosine needs a trained verifier."""
    cosines = [
        float(surrogate.embed(excerpt) @ surrogate.embed(protected))
        for excerpt in material.held_out
        for protected in [perturbation.apply(excerpt)]
        for weights, surrogate in material.surrogates.items()
        if not ARCHITECTURES[weights.architecture].needs_back_end
    ]
    return round(float(np.mean(cosines)), 4) if cosines else None


@functools.lru_cache(maxsize=1)
def load_models(
    surrogates: tuple[Weights, ...], guide: Weights | None
) -> tuple[dict[Weights, "Verifier"], "EarlyEncoder | None"]:
    """Once per worker, set up so that the same task always gives the same bytes."""
    import torch

    torch.set_num_threads(1)
    # Without warn_only, PyTorch refuses the gradient of ECAPA's reflection padding on a GPU.
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    verifiers = {weights: weights.load_verifier(best_device()) for weights in surrogates}
    if guide is None:
        return verifiers, None
    from voxveil.models.whisper_weights import EarlyEncoder

    return verifiers, EarlyEncoder(guide.path).eval().requires_grad_(False).to(best_device())


def _excerpts(clips: dict[str, str], most: int, generator: np.random.Generator) -> list[Waveform]:
    """Up to `most` stretches of speech, shared evenly among the clips."""
    excerpts = []
    for sha256, source in clips.items():
        check_unchanged(source, sha256)
        first = list(itertools.islice(_stretches(source), _STRETCHES_HELD + 1))
        stretches = (
            first.copy if len(first) <= _STRETCHES_HELD else functools.partial(_stretches, source)
        )
        powers = [frame_powers(stretch) for stretch in stretches()]
        levels = np.array(list(map(level_of_frames, powers)))
        loud = _QUIETEST_EXCERPT * min(level_of_frames(np.concatenate(powers)), levels.max())
        chosen = generator.permutation(np.flatnonzero(levels >= loud))[: most // len(clips)]
        found = {i: own.copy() for i, own in enumerate(stretches()) if i in chosen}
        excerpts += [found[i] for i in chosen]
    return excerpts


def _stretches(source: str) -> Iterator[Waveform]:
    for piece in read_pieces(source, at_pauses=False):
        yield from np.array_split(piece, -(-len(piece) // _EXCERPT_SAMPLES))
