"""Whose clips a work folder has handled, and under which names they were released."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from voxveil.audio.sources import WHOLE, Span, compute_span_sha256, split_source
from voxveil.buckets import as_path
from voxveil.corpora.base import Listed
from voxveil.release.withdrawals import Entry, Withdrawals, encode_speaker_ids
from voxveil.schemas.keyword_tables import SUBSTITUTIONS
from voxveil.schemas.tables import LEDGER, MANIFEST, OWNERS, PSEUDONYMS, PUBLISHED, PublishedCopy
from voxveil.spools import Index, spool
from voxveil.storage import file_sha256, is_file
from voxveil.workflow.segments import load_segments
from voxveil.workspace import Workspace

STAGE = "withdraw"


class Trace(NamedTuple):
    speaker_id: str | None
    utterance_id: str
    sha256: str | None = None
    source: str = ""
    released_path: str | None = None


class Traces:
    def __init__(self, workspace: Workspace, corpus: Iterable[Listed] = ()) -> None:
        self.manifest = workspace.read(MANIFEST, STAGE)
        self.segments = load_segments(workspace)
        self.ledger = workspace.read(LEDGER, STAGE)
        self.owners = workspace.read(OWNERS, STAGE)
        self.pseudonyms = workspace.read(PSEUDONYMS, STAGE)
        self.published = spool(self._brought_up_to_date(workspace.read(PUBLISHED, STAGE)))
        speakers = Index((str(c.released_path), c.speaker_id) for c in self.published)
        self.substitutions = spool(
            replace(row, speaker_id=speakers.get(row.released_path) or row.speaker_id)
            for row in workspace.read(SUBSTITUTIONS, STAGE)
        )
        self._corpus = corpus
        self._hash_recording = functools.cache(_hash_recording)

    def __iter__(self) -> Iterator[Trace]:
        for listed in self._corpus:
            yield Trace(listed.speaker_id, listed.utterance_id, None, listed.source)
        for clip in self.manifest:
            yield Trace(clip.speaker_id, clip.utterance_id, clip.sha256, clip.source)
        for owner in self.owners:
            yield Trace(owner.speaker_id, owner.utterance_id, owner.source_sha256)
        for c in self.published:
            yield Trace(c.speaker_id, c.utterance_id, c.source_sha256, "", c.released_path)
        for rows in (self.ledger, self.substitutions):
            for row in rows:
                yield Trace(row.speaker_id, row.utterance_id, None, "", row.released_path)

    def _brought_up_to_date(self, copies: Iterable[PublishedCopy]) -> Iterator[PublishedCopy]:
        """A clip's speaker may have been corrected since. Format 1 names none, nor a path."""
        entries = Index((entry.utterance_id, entry) for entry in self.ledger)
        speakers = Index((f"{c.sha256} {c.utterance_id}", c.speaker_id) for c in self.manifest)
        for copy in copies:
            if not copy.speaker_id and (entry := entries.get(copy.utterance_id)):
                copy = replace(copy, speaker_id=entry.speaker_id, released_path=entry.released_path)
            speaker = speakers.get(f"{copy.source_sha256} {copy.utterance_id}", copy.speaker_id)
            yield replace(copy, speaker_id=speaker)

    def covered(self, withdrawals: Withdrawals) -> set[Trace]:
        return {trace for trace in self if withdrawals.cover(*trace[:4])}

    def widened(self, withdrawals: Withdrawals) -> Withdrawals:
        """With checksums and stretches, so that no renaming or cutting brings a clip back."""
        withdrawals = Withdrawals(withdrawals.entries, self.segments)
        # Only of clips that are named: those that merely overlap them must not spread it further.
        named: dict[str, Entry] = {}
        for trace in self:
            if withdrawals.cover(trace.speaker_id, trace.utterance_id):
                source = self._get_source(trace)
                if source and (trace.sha256 or source not in named):
                    named[source] = _create_entry(trace)
        stretches = {entry.stretch for entry in withdrawals.entries}
        hashed_ids = {entry.utterance_id for entry in withdrawals.entries if entry.sha256}
        new_stretches, new_files = [], []
        for source, entry in sorted(named.items()):
            if split_source(source)[1] != WHOLE:
                if source not in stretches:
                    new_stretches.append(entry._replace(stretch=source))
            elif (
                not entry.sha256  # withdrawn before it was ingested
                and entry.utterance_id not in hashed_ids
                and (sha256 := self._hash_recording(source))
            ):
                new_files.append(entry._replace(sha256=sha256))
        entries = (*withdrawals.entries, *self._add_overlapping_speakers(new_stretches), *new_files)
        withdrawals = Withdrawals(map(self._add_recording_sha256, entries), self.segments)
        # A listed checksum of a whole file withdraws all its segments, so one that is covered
        # through a stretch alone is not listed.
        checksums = {entry.sha256 for entry in withdrawals.entries}
        unlisted = (
            t
            for t in self.covered(withdrawals)
            if t.sha256 and t.sha256 not in checksums
            if withdrawals.cover(t.speaker_id, t.utterance_id)
            or not withdrawals.cover(t.speaker_id, t.utterance_id, t.sha256)
        )
        return withdrawals.including(sorted(map(_create_entry, unlisted)))

    def _get_source(self, trace: Trace) -> str:
        segment = self.segments.get(trace.sha256 or "")
        return trace.source or (segment.source if segment else "")

    def _add_overlapping_speakers(self, entries: list[Entry]) -> Iterator[Entry]:
        """Only the turns of these speakers are muted. Any other overlapping clip is a new cut."""
        paths = {split_source(entry.stretch)[0] for entry in entries}
        turns: dict[str, set[tuple[str, Span]]] = defaultdict(set)
        for trace in self if entries else ():
            path, span = split_source(self._get_source(trace))
            if trace.speaker_id and path in paths and span != WHOLE:
                turns[str(path)].add((trace.speaker_id.strip(), span))
        for entry in entries:
            path, span = split_source(entry.stretch)
            speaker_ids = (
                speaker_id
                for speaker_id, turn in turns[str(path)]
                if speaker_id != entry.speaker_id and turn.compute_overlap_s(span)
            )
            yield entry._replace(overlapping_speakers=encode_speaker_ids(speaker_ids))

    def _add_recording_sha256(self, entry: Entry) -> Entry:
        if not entry.stretch or entry.recording_sha256:
            return entry
        if (segment := self.segments.get(entry.sha256)) and segment.recording_sha256:
            return entry._replace(recording_sha256=segment.recording_sha256)
        path, span = split_source(entry.stretch)
        sha256 = self._hash_recording(str(path))
        if sha256 and entry.sha256 in ("", compute_span_sha256(sha256, span)):
            return entry._replace(recording_sha256=sha256)
        return entry


def _create_entry(trace: Trace) -> Entry:
    return Entry((trace.speaker_id or "").strip(), trace.utterance_id.strip(), trace.sha256 or "")


def _hash_recording(path: str) -> str | None:
    """Return None if `path` cannot be read: a withdrawal must not depend on the corpus."""
    with contextlib.suppress(OSError):
        if is_file(as_path(path)):
            return file_sha256(as_path(path))
    return None
