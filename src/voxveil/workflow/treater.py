"""What `protect` and `sanitize` each give the job that they share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from voxveil.models.model import Weights
from voxveil.schemas.table import Table
from voxveil.schemas.tables import Clip, StagedClip
from voxveil.spools import Index
from voxveil.workflow.job import Job


@dataclass(frozen=True)
class Plan:
    treatments: Mapping[str, str]  # by utterance id: a name that changes whenever the audio would
    untrained: Collection[str]  # the treatments that do not exist yet
    treat: Callable[[set[str] | None], Mapping[str, StagedClip]]  # these speakers, or else all
    results: Table[Any]  # where `treat` notes what it has done
    cost: float  # CPU seconds for a second of speech, roughly
    training_seconds: float  # of CPU, roughly, that must come first


class Treater(Protocol):
    """Making one fetches and tries its models, so that a bad one fails before any work."""

    surrogates: tuple[Weights, ...]
    other_models: tuple[Weights, ...]

    def plan(self, job: Job, manifest: Sequence[Clip]) -> Plan: ...


def drop_second_speakers(job: Job, manifest: Sequence[Clip]) -> None:
    drop_second_treatments(job, manifest, lambda clip: clip.speaker_id, "under another speaker")


def drop_second_treatments(
    job: Job, manifest: Sequence[Clip], treatment: Callable[[Clip], str], reason: str
) -> None:
    """Of one file that is listed twice. Two differently treated copies could be averaged."""
    first: Index[str] = Index()
    repeated = {
        clip.utterance_id: f"the same file is also {reason}"
        for clip in job.kept(manifest)
        if first.setdefault(str(clip.sha256), own := treatment(clip)) != own
    }
    job.dropped.add(repeated, "ingest")
