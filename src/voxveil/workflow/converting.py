"""How `protect --method conversion` transforms a corpus: one stored pseudo-voice per speaker."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from voxveil.methods import PROTECTORS
from voxveil.schemas.tables import Clip, StagedClip
from voxveil.spools import Index
from voxveil.workflow import training
from voxveil.workflow.job import Job
from voxveil.workflow.sanitizing import Sanitizing
from voxveil.workflow.treater import Plan


class Converting(Sanitizing):
    def plan_training(self, job: Job, manifest: Sequence[Clip]) -> training.Training:
        return training.plan(job, manifest, (), None)

    def plan(self, job: Job, manifest: Sequence[Clip]) -> Plan:
        planned = self.plan_training(job, manifest)
        voice_paths = planned.perturbations
        plan = self._plan_clips(job, manifest, voice_paths)

        def transform_clips(speaker_ids: set[str] | None) -> Mapping[str, StagedClip]:
            training.train(job, planned, speaker_ids)
            return plan.treat(speaker_ids)

        missing_paths = Index.of(row.perturbation for row in planned.speakers if row.task)
        return replace(
            plan,
            treat=transform_clips,
            untrained=Index.of(
                transform_id
                for utterance_id, transform_id in plan.treatments.items()
                if voice_paths[utterance_id] in missing_paths
            ),
            training_seconds=PROTECTORS[job.settings.method].training_cost * len(missing_paths),
        )
