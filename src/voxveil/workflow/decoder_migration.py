"""Invalidation of the results that an earlier decoder made from misread files.

Staged audio is keyed by the source's checksum, which does not change with the decoder. Unpublished
audio of a misread source is deleted. Published audio is frozen, so its paths are recorded until a
run has --replace.
"""

import itertools
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from voxveil.audio.readers import DECODER_VERSION
from voxveil.methods.store import read_record
from voxveil.pipelines.decoder_steps import CHECK_POLARITY, POLARITY_CHECKS
from voxveil.pipelines.sharding import run_step
from voxveil.schemas.keyword_tables import REDACTED
from voxveil.schemas.table import Table
from voxveil.schemas.tables import LEDGER, OWNERS, PUBLISHED, STAGED, Probe, SourceFile
from voxveil.spools import Index, spool
from voxveil.storage import files_under, is_file, remove, remove_files, write_atomically
from voxveil.workflow import training
from voxveil.workflow.job import Job

log = logging.getLogger(__name__)

STAGE = "ingest"

_STAMP_PREFIX = f"decoder-{DECODER_VERSION} "
_MISREAD_AUDIO_FILE = "misread-audio.json"
# Decoders differ by up to a few frames in how much of an encoder's padding they trim.
_DURATION_TOLERANCE_S = 0.2
_POLARITY_CHECK_CPU_SECONDS = 0.003


def add_decoder_version(stamp: str) -> str:
    """Return a file's `stamp` as probes store it, so that those of another decoder do not match."""
    return _STAMP_PREFIX + stamp


def select_outdated_probes(stored: Sequence[Probe]) -> Sequence[Probe]:
    """Return the probes of usable clips that another decoder made."""
    return spool(p for p in stored if p.sha256 and not p.stamp.startswith(_STAMP_PREFIX))


def invalidate_misread_results(
    job: Job, outdated: Sequence[Probe], probes: Mapping[str, Probe]
) -> None:
    """Call it before `probes` replace the `outdated` ones, so that a killed call is repeated."""
    if not outdated:
        return
    misread = Index.of(_find_misread_checksums(job, outdated, probes))
    _record_published_audio(job, misread)
    _remove_unpublished_results(job, misread, probes)
    # The row of a dropped clip does not name its source, so every such clip is tried again.
    tables: tuple[Table[Any], ...] = STAGED, REDACTED
    for table in tables:
        rows = job.read(table, STAGE)
        if any(row.reason for row in rows):
            job.write(table, (row for row in rows if not row.reason), STAGE)


def handle_frozen_misread_audio(job: Job) -> None:
    """Delete the published staged audio of misread sources under --replace, or else warn of it."""
    root = job.workspace.root
    if not (paths := [path for path in _read_misread_paths(job) if is_file(root / path)]):
        remove(root / _MISREAD_AUDIO_FILE)
    elif job.settings.replace:
        remove_files(root, paths)
        remove(root / _MISREAD_AUDIO_FILE)
    else:
        log.warning(
            "%d published clips were made from files that an earlier voxveil decoded only in part, "
            "or whose channels it cancelled. They are frozen: add --replace to make them again.",
            len(paths),
        )


def _find_misread_checksums(
    job: Job, outdated: Sequence[Probe], probes: Mapping[str, Probe]
) -> Iterator[str]:
    # By checksum, since a corpus may have been moved since it was probed.
    durations = Index((str(probe.sha256), probe.duration_s or 0) for probe in outdated)
    current = spool(p for p in probes.values() if p.sha256 and p.sha256 in durations)
    files = spool(SourceFile(probe.source_path, probe.stamp) for probe in current)
    costs = itertools.repeat(_POLARITY_CHECK_CPU_SECONDS)
    checks = run_step(CHECK_POLARITY, files, costs, job.workspace, job.settings)
    remove(job.workspace.folder(POLARITY_CHECKS))
    for probe, check in zip(current, checks, strict=True):
        difference = abs((probe.duration_s or 0) - durations[str(probe.sha256)])
        if check.has_inverted_channel or difference > _DURATION_TOLERANCE_S:
            yield str(probe.sha256)


def _record_published_audio(job: Job, misread: Index[bool]) -> None:
    current = (copy for copy in job.read(PUBLISHED, STAGE) if not copy.superseded)
    ids = Index.of(copy.utterance_id for copy in current if copy.source_sha256 in misread)
    ledger = job.read(LEDGER, STAGE)
    if paths := {e.staged_path for e in ledger if e.staged_path and e.utterance_id in ids}:
        content = json.dumps(sorted(paths | _read_misread_paths(job))).encode()
        write_atomically(job.workspace.root / _MISREAD_AUDIO_FILE, content, durable=True)


def _remove_unpublished_results(
    job: Job, misread: Index[bool], probes: Mapping[str, Probe]
) -> None:
    """Remove staged audio and perturbations whose source was misread, or cannot be read now."""
    root, owners = job.workspace.root, job.read(OWNERS, STAGE)
    published = Index.of(copy.stored_path for copy in job.read(PUBLISHED, STAGE))
    names = (f"{training.FOLDER}/{n}" for n in files_under(root / training.FOLDER, missing_ok=True))
    perturbations = {
        name: trained_on
        for name in names
        if misread and name.endswith(".safetensors") and name not in published
        for trained_on in [read_record(root / name).trained_on]
        if any(sha256 in misread for sha256 in trained_on)
    }
    trained_on = {sha256 for checksums in perturbations.values() for sha256 in checksums}
    retrained_speakers = {o.speaker_id for o in owners if o.source_sha256 in trained_on}
    valid = Index.of(p.sha256 for p in probes.values() if p.sha256 and p.sha256 not in misread)
    frozen = Index.of(entry.staged_path for entry in job.read(LEDGER, STAGE) if entry.staged_path)
    stale = (
        o for o in owners if o.source_sha256 not in valid or o.speaker_id in retrained_speakers
    )
    remove_files(root, (owner.staged_path for owner in stale if owner.staged_path not in frozen))
    remove_files(root, perturbations)


def _read_misread_paths(job: Job) -> set[str]:
    path = job.workspace.root / _MISREAD_AUDIO_FILE
    return set(json.loads(path.read_bytes())) if is_file(path) else set()
