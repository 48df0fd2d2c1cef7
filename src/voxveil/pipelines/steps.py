"""What Beam's workers do to each clip of a corpus."""

import functools
import hashlib
import itertools
import pkgutil
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.encoding import encode_pieces
from voxveil.audio.files import SILENT_LEVEL, read_clip, read_pieces, survey
from voxveil.audio.levels import speech_level
from voxveil.audio.sources import check_unchanged, source_sha256
from voxveil.audit.signals import has_untreated_stretch
from voxveil.errors import ClipError, VoxveilError
from voxveil.keys import Key
from voxveil.methods import get_clip_method
from voxveil.methods.base import Disguise, Equipment, Sanitizer, Utterance
from voxveil.methods.conversion import parse_speaker_voice
from voxveil.methods.store import load_perturbation, read_tensors
from voxveil.models.tts.base import VoiceDraw
from voxveil.pipelines.step import CRASHED, Step, cached_for_a_shard
from voxveil.schemas.tables import (
    PROBES,
    SANITIZATIONS,
    SOURCE_FILES,
    STAGED,
    TREATMENTS,
    Probe,
    Sanitization,
    SourceFile,
    StagedClip,
    Treatment,
)
from voxveil.storage import write_atomically
from voxveil.validation import Validated

_UNREADABLE = "unreadable"
_FAILED = "its treatment failed"

# A shard holds its rows speaker by speaker.
_perturbation = cached_for_a_shard(load_perturbation)
_read_cached_tensors = cached_for_a_shard(read_tensors)


@dataclass(frozen=True)
class VoiceChanger:
    method: str
    settings: Validated
    equipment: Mapping[str, Equipment]  # by language
    key: Key

    @property
    def clip_method(self) -> Sanitizer:
        method = get_clip_method(self.method, self.settings.model_dump())
        assert method
        return method

    def change(self, utterance: Utterance, source_sha256: str) -> Waveform:
        models = self.equipment[utterance.language]
        disguise = _disguise(self.method, self.clip_method.load, self.settings, models)
        return _changed(utterance.samples, disguise(utterance, self.key.generator(source_sha256)))

    def draw_voice(self, row: Sanitization, work: Path) -> VoiceDraw | None:
        """Return the pseudo-voice of `row`: the stored one, its speaker's, or one for it alone."""
        if row.voice_path:
            return parse_speaker_voice(_read_cached_tensors(work / row.voice_path))
        if not self.clip_method.draws_voices:
            return None
        owner = ("speaker", row.voice_owner) if row.voice_owner else ("clip", row.source_sha256)
        return VoiceDraw.from_generator(self.key.generator("voice", *owner))


def may_pass_next_time(reason: str | None) -> bool:
    """Whether a clip may have been dropped for a fault of the machine's."""
    return (reason or "").startswith((_UNREADABLE, _FAILED, CRASHED))


def probe(file: SourceFile, work: Path) -> Probe:
    try:
        sha256, seconds = source_sha256(file.source_path), survey(file.source_path).seconds
    except ClipError as error:
        return unusable(file, str(error))
    except ConnectionError:
        raise
    except OSError as error:
        if isinstance(error, FileNotFoundError):  # the driver has just seen it
            raise VoxveilError(f"A worker cannot see {file.source_path}") from None
        return unusable(file, f"{_UNREADABLE}: {error.strerror}")
    return Probe(file.source_path, file.stamp, sha256, seconds, "ok", None)


def unusable(file: SourceFile, reason: str) -> Probe:
    return Probe(file.source_path, file.stamp, None, None, "dropped", reason)


def treat(row: Treatment, work: Path) -> StagedClip:
    apply = _perturbation(work / row.perturbation).apply
    return staged(row, read_pieces(row.source_path), lambda own: _changed(own, apply(own)), work)


def sanitize(row: Sanitization, work: Path, changer: VoiceChanger) -> StagedClip:
    text, level, voice = row.text, None, changer.draw_voice(row, work)

    def pieces() -> Iterator[Waveform]:
        nonlocal text, level
        if changer.clip_method.needs_whole_clip:
            yield read_clip(row.source_path)
            return
        reader = read_pieces(row.source_path)
        first = list(itertools.islice(reader, 2))
        if len(first) > 1:  # nothing tells which of the words belong to which piece
            text, level = None, survey(row.source_path).level
        yield from itertools.chain(first, reader)

    def transform(piece: Waveform) -> Waveform:
        utterance = Utterance(piece, row.language, text, row.sex, level, voice)
        return changer.change(utterance, row.source_sha256)

    return staged(row, pieces(), transform, work)


@functools.lru_cache(maxsize=4)
def _disguise(method: str, loader: str, settings: Validated, equipment: Equipment) -> Disguise:
    try:
        return pkgutil.resolve_name(loader)(settings, equipment)
    except Exception as error:  # no fault of the clip's
        raise VoxveilError(f"{method} cannot start: {error}") from error


def _changed(clip: Waveform, treated: Waveform) -> Waveform:
    if not np.isfinite(treated).all():
        raise ClipError("could not be treated")
    if has_untreated_stretch(clip, treated):
        raise ClipError("some of its speech came through unchanged")
    return treated


def staged(
    row: Treatment | Sanitization,
    pieces: Iterable[Waveform],
    transform: Callable[[Waveform], Waveform],
    work: Path,
) -> StagedClip:
    destination, spent = work / row.staged_path, 0.0

    def treated(piece: Waveform) -> Waveform:
        nonlocal spent
        start = time.perf_counter()
        result = np.zeros_like(piece) if _is_silent(piece) else transform(piece)
        spent += time.perf_counter() - start
        return result

    check_unchanged(row.source_path, row.source_sha256)
    try:
        encoded, seconds = encode_pieces(map(treated, pieces), destination.suffix[1:])
    except ClipError as error:
        return untreated(row, str(error))
    except (OSError, VoxveilError):
        raise
    except Exception as error:
        traceback.print_tb(error.__traceback__)  # not its message, which may quote a keyword
        return untreated(row, f"{_FAILED} with {type(error).__name__}; see logs/transform.log")
    write_atomically(destination, encoded)
    sha256 = hashlib.sha256(encoded).hexdigest()
    return StagedClip(row.staged_path, sha256, seconds, spent, "ok", None)


def _is_silent(piece: Waveform) -> bool:
    """Only a piece of a long clip can be. The first second settles it for nearly any other."""
    return all(speech_level(part) < SILENT_LEVEL for part in (piece[:SAMPLE_RATE], piece))


def untreated(row: Treatment | Sanitization, reason: str) -> StagedClip:
    return StagedClip(row.staged_path, None, None, 0, "dropped", reason)


PROBE = Step("ingest", SOURCE_FILES, PROBES, probe, dropped=unusable)
TRANSFORM = Step("transform", TREATMENTS, STAGED, treat, dropped=untreated)
SANITIZE = Step("transform", SANITIZATIONS, STAGED, sanitize, dropped=untreated)
