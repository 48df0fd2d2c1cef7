"""Finding, for each clip of a corpus, the file that some tool made of it."""

import json
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from voxveil.corpora.base import is_audio
from voxveil.errors import InputError, some_of
from voxveil.release.description import DESCRIPTION_FILE
from voxveil.schemas.tables import LEDGER, Clip
from voxveil.spools import Index, spool
from voxveil.storage import files_under, is_file, is_folder
from voxveil.workflow.job import Job

log = logging.getLogger(__name__)

STAGE = "evaluate"


def read_own_release(processed: Path) -> dict[str, Any] | None:
    """Its description, if `processed` is a voxveil release."""
    if not processed.exists():
        raise InputError(f"{processed} does not exist. Give the folder of treated audio.")
    try:
        description = json.loads((processed / DESCRIPTION_FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return description if isinstance(description, dict) and "voxveil" in description else None


def match(job: Job, clips: Sequence[Clip], processed: Path) -> Index[Path]:
    """The treated file of each clip, by utterance id."""
    usable = job.kept(clips)
    if is_file(processed):
        if len(usable) > 1:
            raise InputError(f"{processed} is one file, but the corpus has {len(usable)} clips.")
        return Index([(usable[0].utterance_id, processed)])
    files = Index.of(filter(is_audio, files_under(processed)))
    offered = spool(clip for clip in clips if clip.utterance_id not in job.dropped.reasons)
    own = read_own_release(processed)
    found = _by_ledger(job, own, files) if own else _by_name(offered, job.corpus.path, files)
    claimed = Index.of(found[c.utterance_id] for c in offered if c.utterance_id in found)
    if unchecked := some_of(name for name in files if name not in claimed):
        raise InputError(
            f"{processed} holds audio with no usable original in the corpus, which cannot be "
            f"audited: {unchecked}. Treated files must keep their originals' names."
        )
    if withdrawn := some_of(found[name] for name in sorted(job.dropped.withdrawn) if name in found):
        log.warning("Withdrawn, and so not audited: %s. Remove them.", withdrawn)
    ids = (clip.utterance_id for clip in usable)
    if not (matched := Index((name, processed / found[name]) for name in ids if name in found)):
        raise InputError(f"{processed} holds no audio.")
    if len(matched) < len(usable):
        log.warning("%d of %d clips have no treated file.", len(usable) - len(matched), len(usable))
    return matched


def _by_ledger(job: Job, description: dict[str, Any], files: Index[bool]) -> Index[str]:
    ledger = job.read(LEDGER, STAGE)
    if not ledger or description.get("key_id") != job.workspace.key.public_id:
        raise InputError(
            "This is a voxveil release, and only its own work folder knows which clip became "
            "which. Name that folder with --work."
        )
    return Index((e.utterance_id, str(e.released_path)) for e in ledger if e.released_path in files)


def _by_name(clips: Iterable[Clip], corpus: Path, files: Iterable[str]) -> Index[str]:
    """By the id or the path without its suffix, or by the bare name where just one clip has it."""
    owners: Index[str | None] = Index()  # None where several clips have the name
    home = f"{corpus if is_folder(corpus) else corpus.parent}/"
    for clip in clips:
        stem = PurePosixPath(clip.source_path.removeprefix(home)).with_suffix("")
        for name in {clip.utterance_id, stem.name, str(stem)}:
            owners[name] = None if name in owners else clip.utterance_id
    found: Index[str] = Index()
    for file in files:
        stem = PurePosixPath(file).with_suffix("")
        owner = owners[str(stem)] if str(stem) in owners else owners.get(stem.name)
        if owner and found.setdefault(owner, file) != file:
            raise InputError(f"Both {found[owner]} and {file} are named after one clip.")
    return found
