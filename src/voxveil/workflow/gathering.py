"""The audit's Beam stages in order: cut, attack, clone, embed and listen. Answers are cached."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from voxveil.attacks import CLEAN, MATCHED_NOISE, NOISE, UNATTACKED
from voxveil.audio import SAMPLE_RATE
from voxveil.audit import audio_store
from voxveil.audit.evidence import Evidence
from voxveil.audit.sample import Part
from voxveil.audit.settings import PURIFIERS
from voxveil.audit.signals import pitch_correlation
from voxveil.keywords.restoring import restore_text
from voxveil.models.model import ARCHITECTURES
from voxveil.pipelines import audit_steps as steps
from voxveil.pipelines.steps import VoiceChanger
from voxveil.schemas import audit_cache as cache
from voxveil.schemas.audit_tables import Utility
from voxveil.schemas.tables import Clip
from voxveil.spools import spool
from voxveil.storage import Statuses, fingerprint
from voxveil.workflow.asking import ask
from voxveil.workflow.job import Job

# Not the clip's own words: a verifier could then match the text and not the voice.
CLONE_TEXT = (
    "Please call me back about the large blue sofa, which they should have moved by Thursday."
)


def _file_pairs(
    clips: Sequence[Clip], treated: Mapping[str, Path]
) -> tuple[Sequence[Any], Iterator[Any]]:
    """The paths of each clip and its treated form, and what tells when either has changed."""
    paths, status_of = spool((c.source, str(treated[c.utterance_id])) for c in clips), Statuses()
    return paths, ((c.sha256, status_of(treated[c.utterance_id]).stamp) for c in clips)


def check_every_clip(
    job: Job, clips: Sequence[Clip], treated: Mapping[str, Path]
) -> dict[str, str]:
    """What is wrong with which clip."""
    paths, versions = _file_pairs(clips, treated)
    checks = ask(job, steps.CHECK, paths, 0.005, versions)
    return {
        c.utterance_id: check.fault for c, check in zip(clips, checks, strict=True) if check.fault
    }


def gather(
    job: Job, evidence: Evidence, treated: Mapping[str, Path], changer: VoiceChanger | None
) -> None:
    # Words are counted on whole clips, even where a clip is split for trials.
    clips = list({part.clip.utterance_id: part.clip for part in evidence.attacked_parts}.values())
    parts = [*evidence.parts, *(Part(clip, 0, 1, attacked=False) for clip in clips)]
    paths, versions = _file_pairs([part.clip for part in parts], treated)
    questions = [(*pair, part.index, part.of) for pair, part in zip(paths, parts, strict=True)]
    passages = ask(job, steps.CUT, questions, 0.005, versions)
    passages, wholes = passages[: len(evidence.parts)], passages[len(evidence.parts) :]
    if changer and changer.clip_method.draws_voices and evidence.goal == "sanitize":
        passages = _redraw_shared_voices(job, evidence, passages, changer)
    attacked = [p for p, part in zip(passages, evidence.parts, strict=True) if part.attacked]

    evidence.audio[CLEAN] = [passage.clean for passage in attacked]
    evidence.audio[UNATTACKED] = [passage.released for passage in passages]
    noisy_wholes = _attack(job, evidence, passages, wholes)
    _clone(job, evidence, attacked)
    _embed(job, evidence)
    _listen(job, evidence, clips, wholes, noisy_wholes)
    # Milliseconds for each clip of a bounded sample: less than starting a pipeline.
    load = functools.partial(audio_store.load, job.workspace.root)
    for clip, whole in zip(clips, wholes, strict=True):
        correlation = pitch_correlation(load(whole.clean), load(whole.released))
        evidence.pitch_correlations[clip.utterance_id] = correlation
    lengths = [len(load(passage.released)) / SAMPLE_RATE for passage in passages]
    evidence.heard_seconds = float(np.minimum(lengths, steps.VERIFIED_SECONDS).mean())


def _redraw_shared_voices(
    job: Job, evidence: Evidence, passages: Sequence[cache.Passage], changer: VoiceChanger
) -> list[cache.Passage]:
    """Return `passages`, with those that share a pseudo-voice each synthesized in its own.

    The parts of one clip share a voice, and so do a speaker's clips where labels are kept. A trial
    between two such parts would link the draw, not the speaker.
    """
    indices = [i for i, part in enumerate(evidence.parts) if part.of > 1 or evidence.linked]
    requests = [
        (
            part.clip.source,
            passages[i].clean,
            part.index,
            part.of,
            part.clip.language,
            part.clip.text,
        )
        for i in indices
        for part in [evidence.parts[i]]
    ]
    checksums = [model.sha256 for models in changer.equipment.values() for model in models.models]
    version = fingerprint(changer.key.public_id, checksums)  # its key derives from its settings
    results = ask(job, steps.REDRAW.given(changer=changer), requests, 2, version)
    redrawn = list(passages)
    for index, result in zip(indices, results, strict=True):
        if result.audio:  # if not, the shipped audio stays, which favours the attacker
            redrawn[index] = replace(passages[index], released=result.audio)
            evidence.redrawn_count += 1
    return redrawn


def _purifiers(job: Job, evidence: Evidence, passages: Sequence[cache.Passage]) -> list[str]:
    """For each passage, a purifier trained on the other half of the speakers.

    A lone speaker's other clips stand in for them, which favours the attacker.
    """
    halves = (
        evidence.owners if len(evidence.speaker_ids) > 1 else np.arange(len(passages))
    ) % PURIFIERS
    others = [
        [p for p, h in zip(passages, halves, strict=True) if h != half] for half in range(PURIFIERS)
    ]
    questions = [([p.clean for p in pairs], [p.released for p in pairs]) for pairs in others]
    trained = ask(job, steps.PURIFIER, questions, 30)
    return [trained[half].path for half in halves]


def _attack(
    job: Job, evidence: Evidence, passages: Sequence[cache.Passage], wholes: Sequence[cache.Passage]
) -> list[str]:
    """Adds each attack's audio to the evidence, and gives the noise control of the whole clips."""
    controls = (NOISE, MATCHED_NOISE) if evidence.goal == "protect" else (NOISE,)
    attacks = (*controls, *evidence.settings.attacks)
    purifiers = _purifiers(job, evidence, passages) if "purifier" in attacks else []
    questions: list[tuple[Any, ...]] = []
    for _, group in groupby(range(len(passages)), key=lambda i: evidence.owners[i]):
        own = list(group)
        targets = [i for i in own if evidence.parts[i].attacked]
        released, originals = zip(
            *((passages[i].released, passages[i].clean) for i in targets), strict=True
        )
        others = [passages[i].released for i in own if i not in targets]
        networks = [purifiers[i] for i in targets] if purifiers else []
        questions += [(name, released, others, originals, networks) for name in attacks]
    on_trial = len(questions)
    questions += [(NOISE, [whole.released], [], [whole.clean], []) for whole in wholes]
    # The warp search goes by the plain cosine, which is poor where a back end is needed.
    searcher = min(
        evidence.models.verifiers, key=lambda v: ARCHITECTURES[v.architecture].needs_back_end
    )
    answers = ask(job, steps.ATTACK.given(verifier=searcher), questions, 0.5, searcher.sha256)
    for number, name in enumerate(attacks):
        by_speaker = answers[number : on_trial : len(attacks)]
        evidence.audio[name] = [audio for answer in by_speaker for audio in answer.audio]
    return [answer.audio[0] for answer in answers[on_trial:]]


def _clone(job: Job, evidence: Evidence, passages: Sequence[cache.Passage]) -> None:
    pairs = zip(evidence.attacked_parts, passages, strict=True)
    texts = [(part.clip.text or "") if passage.whole else "" for part, passage in pairs]
    questions = [
        (reference, text, CLONE_TEXT)
        for condition in evidence.audio
        for reference, text in zip(evidence.only_attacked(condition), texts, strict=True)
    ]
    for cloner in evidence.models.cloners:
        # A copy of a real cloner on every core would not fit in memory.
        workers = None if cloner.name == "stand-in" else 1
        step = steps.CLONE.given(command=cloner.command)
        clones = ask(job, step, questions, 0.3, cloner.sha256, workers)
        for number, condition in enumerate(evidence.audio):
            evidence.clones[cloner.name, condition] = list(
                clones[number * len(texts) :][: len(texts)]
            )


def _embed(job: Job, evidence: Evidence) -> None:
    audio = {name for names in evidence.audio.values() for name in names}
    audio |= {clone.audio for clones in evidence.clones.values() for clone in clones if clone.audio}
    verifiers = {verifier.name: verifier for verifier in evidence.models.verifiers}
    questions = [(verifier, name) for name in sorted(audio) for verifier in verifiers]
    versions = [(verifiers[name].architecture, verifiers[name].sha256) for name, _ in questions]
    answers = ask(job, steps.EMBED.given(verifiers=verifiers), questions, 0.2, versions)
    for question, answer in zip(questions, answers, strict=True):
        evidence.vectors[question] = np.array(answer.vector)


def _listen(
    job: Job,
    evidence: Evidence,
    clips: Sequence[Clip],
    wholes: Sequence[cache.Passage],
    noisy: Sequence[str],
) -> None:
    heard = [
        (clip, whole, condition, audio)
        for clip, whole, noise in zip(clips, wholes, noisy, strict=True)
        for condition, audio in ((CLEAN, whole.clean), (UNATTACKED, whole.released), (NOISE, noise))
    ]
    questions = [
        (w.clean, audio, c.language, condition != NOISE) for c, w, condition, audio in heard
    ]
    models = evidence.models
    step = steps.HEAR.given(recogniser=models.recogniser, quality=models.quality)
    version = f"{steps.HEARING_VERSION} {models.recogniser.sha256} {models.quality.sha256}"
    answers = ask(job, step, questions, 2, version)
    for (clip, whole, condition, _), answer in zip(heard, answers, strict=True):
        about = (clip.utterance_id, clip.speaker_id, clip.language, condition)
        text = (
            (job.released_text(clip) if condition == UNATTACKED else clip.text)
            if whole.whole
            else None
        )
        if condition == UNATTACKED and (changes := job.substitutions.get(clip.utterance_id)):
            evidence.restored[clip.utterance_id] = restore_text(answer.heard or "", changes)[0]
        evidence.utility.append(
            Utility(*about, text, answer.heard, answer.stoi, answer.snr, answer.mos)
        )
