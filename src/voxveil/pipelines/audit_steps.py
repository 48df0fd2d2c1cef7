"""What Beam's workers do for the audit. A step imports the heavy libraries that it needs."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from voxveil.attacks import run_attack
from voxveil.attacks.case import Case
from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.files import PIECE_SECONDS, SILENT_LEVEL, read_clip, read_pieces, survey
from voxveil.audio.levels import middle, speech_level, spoken_frames
from voxveil.audio.sources import excerpt
from voxveil.audit import signals
from voxveil.audit.audio_store import keep, load
from voxveil.buckets import local_copy
from voxveil.errors import ClipError, one_line
from voxveil.methods.base import Utterance
from voxveil.models.cloners.process import ClonerError, ClonerProcess
from voxveil.models.model import Weights, resident
from voxveil.models.tts.base import VoiceDraw
from voxveil.pipelines.step import Step, cached_for_a_shard
from voxveil.pipelines.steps import VoiceChanger
from voxveil.schemas import audit_cache as cache
from voxveil.storage import write_atomically

VERIFIED_SECONDS = 6  # of the middle of each passage
HEARING_VERSION = 2  # raised when stored answers of `hear` must not be used
_MAX_REALIGNED_SECONDS = 60  # the words of a longer clip's passage are recognized, not aligned

_decoded = cached_for_a_shard(read_clip)  # a long clip gives several passages in a row
_surveyed = cached_for_a_shard(survey)
_cloner = functools.cache(ClonerProcess)


def _embed(verifier: Weights, clip: Waveform) -> NDArray[np.float32]:
    return resident(verifier).embed(middle(clip, VERIFIED_SECONDS)).cpu().numpy()


def check(request: cache.CheckRequest, work: Path) -> cache.Check:
    originals = read_pieces(request.source_path, at_pauses=False)
    audible = untreated = False
    try:
        for treated in read_pieces(request.treated_path, at_pauses=False):
            audible = audible or speech_level(treated) >= SILENT_LEVEL
            if (clean := next(originals, None)) is not None:
                untreated |= signals.has_untreated_stretch(clean, signals.line_up(clean, treated))
    except ClipError:
        audible = False
    return cache.Check(request.key, ("untreated" if untreated else None) if audible else "unusable")


def cut(request: cache.PassageRequest, work: Path) -> cache.Passage:
    sources, part, parts = (request.source_path, request.treated_path), request.part, request.parts
    if is_long := _surveyed(sources[0]).seconds > PIECE_SECONDS:
        sources, part, parts = _excerpts(*sources, (part + 0.5) / parts), 0, 1
    clean, treated = map(_decoded, sources)
    before, after = signals.cut_passage(clean, signals.line_up(clean, treated), part, parts)
    whole = len(before) == len(clean) and not is_long
    return cache.Passage(request.key, keep(work, before), keep(work, after), whole)


def _excerpts(clean: str, treated: str, share: float) -> tuple[str, str]:
    """A passage of both, from where that share of the speech has been spoken."""
    before, length = _surveyed(clean), signals.PASSAGE_SECONDS
    spoken = np.flatnonzero(spoken_frames(before.powers))
    start = before.seconds * float(spoken[int(share * len(spoken))]) / len(before.powers)
    start = min(start, before.seconds - length)
    pace = _surveyed(treated).seconds / before.seconds
    return excerpt(clean, start, length), excerpt(treated, pace * start, pace * length)


def redraw_passage(
    request: cache.RedrawRequest, work: Path, changer: VoiceChanger
) -> cache.RedrawnPassage:
    """Synthesize one part of a clip from its original, in a pseudo-voice drawn for it alone."""
    if _surveyed(request.source_path).seconds > _MAX_REALIGNED_SECONDS:
        samples, text, span_s = load(work, request.clean), None, None
    else:
        samples, text = _decoded(request.source_path), request.text
        start, stop = signals.locate_passage(samples, request.part, request.parts)
        span_s = start / SAMPLE_RATE, stop / SAMPLE_RATE
    voice = VoiceDraw.from_generator(changer.key.generator("audit voice", request.clean))
    utterance = Utterance(samples, request.language, text, voice=voice, span_s=span_s)
    try:
        speech = changer.change(utterance, request.clean)
    except ClipError:
        return cache.RedrawnPassage(request.key, None)
    return cache.RedrawnPassage(request.key, keep(work, middle(speech, signals.PASSAGE_SECONDS)))


def train_purifier(request: cache.PurifierRequest, work: Path) -> cache.TrainedPurifier:
    from safetensors.torch import save

    from voxveil.attacks import purifier

    pairs = ([load(work, name) for name in names] for names in (request.released, request.clean))
    path = f"{cache.CACHE}/networks/{request.key}.safetensors"
    write_atomically(work / path, save(purifier.train_purifier(*pairs).state_dict()))
    return cache.TrainedPurifier(request.key, path)


def _purify(path: Path, clip: Waveform) -> Waveform:
    from safetensors.torch import load_file

    from voxveil.attacks.purifier import Purifier

    purifier = Purifier()
    purifier.load_state_dict(load_file(local_copy(path)))
    return purifier.restore(clip)


def attack(request: cache.AttackRequest, work: Path, verifier: Weights) -> cache.Attacked:
    case = Case(
        targets=[load(work, name) for name in request.targets],
        others=[load(work, name) for name in request.others],
        originals=[load(work, name) for name in request.originals],
        embed=functools.partial(_embed, verifier),
        purifiers=[functools.partial(_purify, work / path) for path in request.purifiers],
    )
    return cache.Attacked(
        request.key, [keep(work, clip) for clip in run_attack(request.attack, case)]
    )


def clone(request: cache.CloneRequest, work: Path, command: tuple[str, ...]) -> cache.Clone:
    try:
        speech = _cloner(command).clone(
            local_copy(work / request.reference), request.text, "en", request.reference_text
        )
    except ClonerError as error:
        return cache.Clone(request.key, None, one_line(error))
    return cache.Clone(request.key, keep(work, speech), None)


def embed(
    request: cache.EmbeddingRequest, work: Path, verifiers: Mapping[str, Weights]
) -> cache.Embedding:
    vector = _embed(verifiers[request.verifier], load(work, request.audio))
    return cache.Embedding(request.key, vector.tolist())


def hear(
    request: cache.HearingRequest, work: Path, recogniser: Weights, quality: Weights
) -> cache.Hearing:
    clip = load(work, request.audio)
    heard = resident(recogniser).transcribe(clip, request.language) if request.transcribe else None
    stoi, snr = signals.stoi_and_snr(load(work, request.original), clip)
    return cache.Hearing(request.key, heard, stoi, snr, resident(quality).predict(clip))


CHECK = Step("check", cache.CHECK_REQUESTS, cache.CHECKS, check)
CUT = Step("sample", cache.PASSAGE_REQUESTS, cache.PASSAGES, cut)
REDRAW = Step("redraw", cache.REDRAW_REQUESTS, cache.REDRAWN_PASSAGES, redraw_passage)
PURIFIER = Step("purifier", cache.PURIFIER_REQUESTS, cache.PURIFIERS, train_purifier, "networks")
ATTACK = Step("attack", cache.ATTACK_REQUESTS, cache.ATTACKED, attack, "attacks")
CLONE = Step("clone", cache.CLONE_REQUESTS, cache.CLONES, clone, prefers_gpu=True)
EMBED = Step(
    "verify", cache.EMBEDDING_REQUESTS, cache.EMBEDDINGS, embed, "embeddings", prefers_gpu=True
)
HEAR = Step("listen", cache.HEARING_REQUESTS, cache.HEARINGS, hear, prefers_gpu=True)
