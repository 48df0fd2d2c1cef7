"""Publishing in a bucket, where nothing can be renamed: SHA256SUMS goes first and comes last."""

import functools
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from voxveil import buckets
from voxveil.release.description import DESCRIPTION_FILE
from voxveil.release.destination import (
    CHECKSUMS_FILE,
    JOURNAL_FILE,
    UNCERTAIN,
    inspect_destination,
    write_checksums,
)
from voxveil.release.publish import Audio, Text, in_threads, write_texts
from voxveil.spools import Index
from voxveil.storage import statuses_under, writing

_THREADS = 16


def upload(
    out: Path,
    texts: Iterable[Text],
    audio: Callable[[], Iterable[Audio]],
    advance: Callable[[int], object],
    confirm_held: Callable[[], None],
) -> None:
    """If it is stopped, `out` fails `verify`, and the next call goes on from the journal."""
    previous = inspect_destination(out)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        wanted = write_texts(folder, texts)
        text_names = Index.of(wanted)
        wanted.update((clip.path, clip.sha256) for clip in audio())
        certain = Index.of(
            name
            for name, status in statuses_under(out)
            if previous
            and status.modified_ns <= previous.listed_ns
            and previous.checksums.get(name, UNCERTAIN) == wanted.get(name)
        )
        stale = Index.of(
            name for name in (previous.checksums if previous else ()) if name not in wanted
        )
        if previous and previous.is_whole and not stale and len(certain) == len(wanted):
            advance(len(wanted) - len(text_names))
            buckets.delete(out, [JOURNAL_FILE])
            return

        confirm_held()
        with writing(out / JOURNAL_FILE) as file:
            about = json.loads((folder / DESCRIPTION_FILE).read_bytes())
            file.write(f"{json.dumps(about)}\n".encode())
            write_checksums(
                file, ((n, own if n in certain else UNCERTAIN) for n, own in wanted.items())
            )
            write_checksums(file, ((name, UNCERTAIN) for name in stale))
        buckets.delete(out, [CHECKSUMS_FILE])
        buckets.delete(out, stale)

        def send(clip: Audio) -> None:
            buckets.put(out / clip.path, clip.read())

        def clips() -> Iterator[Callable[[], None]]:
            for clip in audio():
                if clip.path not in certain:
                    yield functools.partial(send, clip)
                advance(1)

        in_threads(clips(), _THREADS, confirm_held)
        changed = (name for name in text_names if name not in certain)
        uploads = (functools.partial(buckets.upload, folder / n, out / n) for n in changed)
        in_threads(uploads, _THREADS, confirm_held)
    confirm_held()
    with writing(out / CHECKSUMS_FILE) as file:
        write_checksums(file, wanted.items())
    buckets.delete(out, [JOURNAL_FILE])
