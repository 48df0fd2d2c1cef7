"""Stage train: a perturbation for every speaker, trained only if there is none yet."""

import heapq
import itertools
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from voxveil import ray_jobs
from voxveil.errors import VoxveilError
from voxveil.methods import PROTECTORS
from voxveil.methods.base import MethodSettings
from voxveil.methods.speaker import FEW_CLIPS, STRANGER_CLIPS, STRANGERS, SpeakerTask, split_clips
from voxveil.methods.store import Record, read_record
from voxveil.models.model import Weights
from voxveil.progress import progress_bar
from voxveil.schemas.tables import SPEAKERS, Clip, Speaker
from voxveil.spools import Index, batches, grouped, spool
from voxveil.storage import files_under, fingerprint
from voxveil.workflow.job import Job

STAGE = "train"
FOLDER = "perturbations"


@dataclass(frozen=True)
class SpeakerPlan:
    """A speaker has several only if clips came after a perturbation for their first few."""

    speaker_id: str
    perturbation: str  # relative to the work folder
    trained_on: list[str]  # utterance ids
    task: SpeakerTask | None  # None if it is trained already
    similarity: float | None = None


@dataclass(frozen=True)
class Training:
    speakers: Sequence[SpeakerPlan]  # in the order of their ids
    perturbations: Index[str]  # by utterance id


def plan(
    job: Job, manifest: Sequence[Clip], surrogates: tuple[Weights, ...], guide: Weights | None
) -> Training:
    kept = job.kept(manifest)
    perturbations: Index[str] = Index()
    method, settings = job.settings.method, job.settings.method_settings
    assert isinstance(settings, MethodSettings)
    models = [weights.sha256 for weights in (*surrogates, guide) if weights]
    recipe = fingerprint(method, PROTECTORS[method].version, settings.model_dump(), models)
    cohort = _cohort(job, kept) if guide else {}
    names = files_under(job.workspace.root / FOLDER, missing_ok=True)
    stored = Index(grouped(names, lambda name: name.partition("/")[0]))

    def assigned(name: str, clips: list[Clip], trained_on: Container[str | None]) -> list[str]:
        perturbations.update((clip.utterance_id, name) for clip in clips)
        return [clip.utterance_id for clip in clips if clip.sha256 in trained_on]

    def plan_speaker(speaker_id: str, clips: list[Clip]) -> Iterator[SpeakerPlan]:
        folder = fingerprint(recipe, speaker_id)
        own = (f"{FOLDER}/{n}" for n in stored.get(folder, ()) if n.endswith(".safetensors"))
        records = {name: read_record(job.workspace.root / name) for name in own}
        for name, record in sorted(records.items(), key=lambda pair: not pair[1].narrow):
            if covered := _covered(record, clips):
                seen = assigned(name, covered, record.trained_on)
                yield SpeakerPlan(speaker_id, name, seen, None, record.held_out_similarity)
                taken = {clip.utterance_id for clip in covered}
                clips = [clip for clip in clips if clip.utterance_id not in taken]
        if not (paths := _paths(clips)):
            return
        key = job.workspace.key.subkey("speaker", speaker_id)
        ratio = 1 if guide and len(paths) <= FEW_CLIPS else settings.train_ratio
        training, held_out = split_clips(paths, ratio, key)
        name = f"{FOLDER}/{folder}/{fingerprint(list(training))}.safetensors"
        strangers = tuple(own for other, own in cohort.items() if other != speaker_id)[:STRANGERS]
        task = SpeakerTask(
            job.workspace.root / name, method, settings, surrogates, key, training, held_out,
            strangers, guide,
        )  # fmt: skip
        yield SpeakerPlan(speaker_id, name, assigned(name, clips, training), task)

    speakers = grouped(kept, lambda clip: clip.speaker_id)
    return Training(spool(each for own in speakers for each in plan_speaker(*own)), perturbations)


def _paths(clips: Sequence[Clip]) -> dict[str, str]:
    return {clip.sha256: clip.source for clip in clips if clip.sha256}


def _cohort(job: Job, clips: Sequence[Clip]) -> dict[str, dict[str, str]]:
    """A few clips of a few speakers, from which training learns what a stranger sounds like."""
    chosen = heapq.nsmallest(
        STRANGERS + 1,
        Index.of(clip.speaker_id for clip in clips),
        key=lambda speaker: job.workspace.key.derive("cohort", speaker),
    )
    own = grouped((clip for clip in clips if clip.speaker_id in chosen), lambda c: c.speaker_id)
    few = {name: dict(sorted(_paths(theirs).items())[:STRANGER_CLIPS]) for name, theirs in own}
    return {name: few[name] for name in chosen}


def _covered(record: Record, clips: list[Clip]) -> list[Clip]:
    """A speaker keeps their perturbation as clips come and go.

    But if none of the clips that it knew is left, the same id may now be another voice. And one
    who fell short is tried again once their training clips change.
    """
    known = [clip for clip in clips if clip.sha256 in record.trained_on + record.held_out]
    if record.shortfall or not known:
        return []
    return known if record.narrow else clips


def train(job: Job, training: Training, only: set[str] | None = None) -> None:
    """Trains the speakers in `only`, or else everyone, and drops the clips of those who fail."""
    wanted = (own for own in training.speakers if only is None or own.speaker_id in only)
    _run((own.task for own in wanted if own.task), job)
    reasons: dict[str, str] = {}

    def row(speaker: SpeakerPlan) -> Speaker | None:
        path, similarity, reason = (
            job.workspace.root / speaker.perturbation,
            speaker.similarity,
            None,
        )
        if path in job.training_failures:
            reason = f"training failed: {job.training_failures[path]}"
        elif speaker.task and not path.exists():
            return None
        elif speaker.task:
            record = read_record(path)
            similarity, reason = record.held_out_similarity, record.shortfall
        if reason:
            reasons[speaker.perturbation] = reason
            return Speaker(speaker.speaker_id, None, [], None, "dropped", reason)
        return Speaker(
            speaker.speaker_id, speaker.perturbation, speaker.trained_on, similarity, "ok", None
        )

    # The table holds the perturbation that saw the most of each speaker.
    rows = grouped(filter(None, map(row, training.speakers)), lambda row: row.speaker_id)
    job.speakers = spool(max(own[::-1], key=lambda row: len(row.trained_on)) for _, own in rows)
    job.write(SPEAKERS, job.speakers, STAGE)
    assigned = training.perturbations.items() if reasons else ()
    job.dropped.add(
        {clip: reasons[name] for clip, name in assigned if name in reasons}, STAGE, VoxveilError
    )


def _run(planned: Iterable[SpeakerTask], job: Job) -> None:
    failures = job.training_failures
    tasks = spool(
        t for t in planned if t.destination not in failures and not t.destination.exists()
    )
    if not tasks:
        return
    with progress_bar(STAGE, len(tasks), "speakers") as bar:
        runs = (
            ray_jobs.run_tasks(some, job.settings, job.workspace, STAGE) for some in batches(tasks)
        )
        for destination, cause in itertools.chain.from_iterable(runs):
            bar.update()
            if cause:
                failures[destination] = cause
            elif destination.exists():
                job.done[STAGE] += 1
            else:
                raise VoxveilError(
                    f"Ray's nodes do not share {job.workspace.root} with this machine."
                )
