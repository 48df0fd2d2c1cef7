"""What a run leaves of itself: a record for whoever scheduled it, and what lets the next skip."""

import contextlib
import dataclasses
import hashlib
import json
import secrets
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from voxveil import locks, progress
from voxveil.buckets import as_path
from voxveil.corpora import Corpus
from voxveil.engines import Engines
from voxveil.errors import VoxveilError
from voxveil.keywords.lists import read_keywords
from voxveil.models.selection import select_models
from voxveil.settings import Settings
from voxveil.storage import Statuses, statuses_under, write_atomically
from voxveil.workflow.summary import Summary
from voxveil.workspace import Workspace

FORMAT = 1
FOLDER = "runs"

_LAST_RELEASE = f"{FOLDER}/last-release.json"
_PASSING = (FOLDER, locks.FOLDER, "logs")  # these change with every run


@contextlib.contextmanager
def recorded(command: str, workspace: Workspace) -> Iterator[dict[str, Any]]:
    """The caller adds its counts. It names no speaker, so it may go to a monitoring system."""
    began, start = datetime.now(UTC), time.monotonic()
    record: dict[str, Any] = {
        "format": FORMAT,
        "voxveil": version("voxveil"),
        "command": command,
        "started": began.isoformat(timespec="seconds"),
        "exit_code": 0,
        "stages": [],
    }
    token = progress.TIMINGS.set(record["stages"])
    try:
        yield record
    except BaseException as error:
        code = error.exit_code if isinstance(error, VoxveilError) else 1
        record["exit_code"] = 130 if isinstance(error, KeyboardInterrupt) else code
        raise
    finally:
        progress.TIMINGS.reset(token)
        record["seconds"] = round(time.monotonic() - start, 2)
        name = f"{FOLDER}/{began:%Y%m%dT%H%M%S}-{secrets.token_hex(2)}.json"
        with contextlib.suppress(OSError):  # or it would hide why the run failed
            write_atomically(workspace.root / name, json.dumps(record, indent=2).encode())


def stamp_inputs(settings: Settings, corpus: Corpus) -> str:
    """Changes with anything that a release is made from. It reads no audio and loads no model."""
    content, status_of = settings.content, Statuses()
    models = [model for own in select_models(settings.models).values() for model in own]
    speakers = {clip.speaker_id for clip in corpus.clips} if content.keywords else set()
    keywords = read_keywords(content.keywords, speakers) if content.keywords else []
    files = [content.keywords, content.safewords, settings.withdrawals]
    files += [*(model.source.cached() for model in models), *(own.sample for own in keywords)]
    files += [Path(part) for model in models for part in getattr(model.source, "arguments", ())]

    def stamp(path: Path | str) -> object:
        try:
            return status_of(path).stamp
        except ConnectionError:
            raise
        except OSError as error:
            return error.errno

    def parts() -> Iterator[object]:
        yield version("voxveil"), [own for own in settings if own[0] not in Engines.model_fields]
        yield models, [stamp(path) for path in files if path]
        yield from ((clip, stamp(clip.file)) for clip in corpus.clips)

    return _digest(parts())


def note_release(workspace: Workspace, inputs: str, summary: Summary) -> None:
    assert summary.out
    fields = {
        "format": FORMAT,
        "inputs": inputs,
        "results": _stamp_results(workspace, summary.out),
        "summary": dataclasses.asdict(summary),
    }
    write_atomically(workspace.root / _LAST_RELEASE, json.dumps(fields, default=str).encode())


def unchanged_release(workspace: Workspace, inputs: str, out: Path) -> Summary | None:
    """The last run's summary, if neither its inputs nor what it left have changed since."""
    path = workspace.root / _LAST_RELEASE
    last = json.loads(path.read_bytes()) if path.exists() else {}
    if last.get("inputs") != inputs or last["results"] != _stamp_results(workspace, out):
        return None
    counts = ("newly_decoded", "newly_trained", "newly_treated", "removed")
    fields = last["summary"] | dict.fromkeys(counts, 0)
    paths = {name: as_path(fields[name]) for name in ("work", "out", "report") if fields[name]}
    return Summary(**fields | paths | {"unchanged": True})


def _stamp_results(workspace: Workspace, out: Path) -> str:
    own = (f for f in statuses_under(workspace.root) if f[0].partition("/")[0] not in _PASSING)
    return _digest(own) + _digest(statuses_under(out))


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(ascii(part).encode())
    return digest.hexdigest()
