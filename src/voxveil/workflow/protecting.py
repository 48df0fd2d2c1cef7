"""How `protect` treats a corpus: a perturbation for each speaker, applied to their clips."""

from collections.abc import Mapping, Sequence

from voxveil.methods import PROTECTORS
from voxveil.models.selection import select_models
from voxveil.pipelines.steps import TRANSFORM
from voxveil.schemas.tables import Clip, StagedClip, Treatment
from voxveil.settings import Settings
from voxveil.spools import Index, ordered
from voxveil.workflow import staging, training
from voxveil.workflow.job import Job
from voxveil.workflow.preparing import ready
from voxveil.workflow.treater import Plan


class Protecting:
    def __init__(self, settings: Settings) -> None:
        self._method = PROTECTORS[settings.method]
        selection = select_models(settings.models, self._method.preset_surrogates)
        self.surrogates = ready(selection["surrogates"])
        self.other_models = ready(selection["guide"]) if self._method.guided else ()

    def plan_training(self, job: Job, manifest: Sequence[Clip]) -> training.Training:
        return training.plan(job, manifest, self.surrogates, next(iter(self.other_models), None))

    def plan(self, job: Job, manifest: Sequence[Clip]) -> Plan:
        planned, method = self.plan_training(job, manifest), self._method
        names = planned.perturbations

        def treat(only: set[str] | None) -> Mapping[str, StagedClip]:
            training.train(job, planned, only)
            clips = (c for c in job.kept(manifest) if only is None or c.speaker_id in only)
            work = (
                (clip, Treatment(*staging.place(job, clip, name), name))
                for clip in ordered(clips, lambda clip: clip.speaker_id)
                for name in [names[clip.utterance_id]]
            )
            return staging.stage(job, TRANSFORM, work, method.cost)

        untrained = Index.of(own.perturbation for own in planned.speakers if own.task)
        seconds = method.training_cost * len(untrained)
        return Plan(names, untrained, treat, TRANSFORM.writes, method.cost, seconds)
