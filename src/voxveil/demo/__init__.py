"""The real job on a small synthetic corpus."""

import dataclasses
import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from voxveil.demo.corpus import synthesise_corpus
from voxveil.errors import InputError, RefusedError
from voxveil.models.selection import select_models
from voxveil.workflow import Summary, protect

log = logging.getLogger(__name__)

_MODELS = "compact"
_MARKER = "README.txt"
_README = """\
Made by `voxveil demo`. No real person speaks here.

corpus/          synthetic voices, one folder each
protected/       their protected release, under pseudonyms
protected.work/  the private work folder; its ledger says which clip became which,
                 and audit/report.html says what the audit found
"""


def run_demo(folder: Path, workers: int | None = None) -> Summary:
    marker = folder / _MARKER
    ours = marker.is_file() and marker.read_bytes().startswith(b"Made by `voxveil demo`")
    if not ours and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not a voxveil demo. Name a new or empty folder.")
    voices = [m.fetch() for m in select_models(_MODELS)["voices"] if m.architecture == "piper"]
    folder.mkdir(parents=True, exist_ok=True)
    marker.write_text(_README, encoding="utf-8")
    synthesise_corpus(folder / "corpus", voices)
    job: Callable[..., Any] = functools.partial(
        protect,
        folder / "corpus",
        folder / "protected",
        models=_MODELS,
        workers=workers,
        max_dropped=0.25,
        replace=True,
    )
    try:
        return job(audit_clips=2)
    except RefusedError as refusal:
        log.info("%s\nThese voices are synthetic, so the demo publishes them unaudited.", refusal)
        audited = refusal.result
        return dataclasses.replace(job(skip_audit=True), audit=audited.audit, report=audited.report)
