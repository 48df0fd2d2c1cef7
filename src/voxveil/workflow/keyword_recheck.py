"""Clips that were staged under an earlier version of the keyword search.

Their transform ids do not change, so that a published clip with no leak keeps its bytes.
"""

from collections.abc import Sequence
from dataclasses import replace

from voxveil.errors import InputError, some_of
from voxveil.keywords.substitution import SEARCH_VERSION, Brief
from voxveil.pipelines.keyword_steps import CHECK_PUBLISHED
from voxveil.schemas.keyword_tables import REDACTED, Redaction
from voxveil.schemas.tables import PUBLISHED, Clip
from voxveil.spools import Index, spool
from voxveil.workflow import staging
from voxveil.workflow.asking import ask
from voxveil.workflow.job import Job
from voxveil.workflow.muting import load_unmuted_checksums

_CPU_SECONDS_PER_CLIP = 8


def recheck_staged_clips(
    job: Job, requests: Sequence[tuple[Clip, Redaction]], brief: Brief
) -> None:
    """Discard outdated results among `requests`, except published ones that hold no keyword.

    Raise InputError if a published clip holds one and `--replace` is not set.
    """
    results = staging.finished(job.workspace, REDACTED)
    outdated = spool(
        (clip, request, result)
        for clip, request in requests
        if (result := results.get(request.staged_path)) and result.search_version != SEARCH_VERSION
    )
    if not outdated:
        return
    checksums = Index.of(copy.sha256 for copy in job.read(PUBLISHED, staging.STAGE))
    unmuted = load_unmuted_checksums(job.workspace)
    published = spool(
        entry for entry in outdated if unmuted.get(sha := str(entry[2].sha256), sha) in checksums
    )
    check_requests = spool(
        (
            *(request.source_path, request.staged_path, clip.speaker_id, clip.language, clip.text),
            *(result.text, result.starts_s, result.ends_s),
        )
        for clip, request, result in published
    )
    versions = ((SEARCH_VERSION, result.sha256) for *_, result in published)
    step = CHECK_PUBLISHED.given(brief=brief)
    checks = ask(job, step, check_requests, _CPU_SECONDS_PER_CLIP, versions)
    leaking_ids = spool(
        clip.utterance_id
        for (clip, *_), check in zip(published, checks, strict=True)
        if check.has_leak
    )
    if leaking_ids and not job.settings.replace:
        raise InputError(
            f"The keyword search now finds a keyword in {len(leaking_ids)} published clips: "
            f"{some_of(leaking_ids)}.\nAdd --replace to remake those clips; the others keep their "
            "bytes. Copies that were already distributed still hold the keyword."
        )
    for *_, result in outdated:
        del results[result.staged_path]
    for (*_, result), check in zip(published, checks, strict=True):
        if not check.has_leak:
            results[result.staged_path] = replace(result, search_version=SEARCH_VERSION)
    job.write(REDACTED, results.values(), staging.STAGE)
