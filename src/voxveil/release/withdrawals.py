"""Who and what must stay out of every release, as a plain list."""

import io
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from voxveil import sheets
from voxveil.audio import SAMPLE_RATE
from voxveil.audio.sources import PADDING_SECONDS, WHOLE, Span, compute_span_sha256, split_source
from voxveil.corpora.table import COLUMNS
from voxveil.corpora.unicode_forms import normalize_name
from voxveil.errors import InputError
from voxveil.schemas.tables import Segment
from voxveil.text_files import text_lines

FORMAT = 2
LIST_FILE = "withdrawals.csv"

_MAX_MUTED_FRACTION = 0.5  # a clip with more withdrawn audio is withdrawn itself
_TITLE = "# voxveil withdrawals, format "
_COLUMNS = {
    "speaker_id": (*COLUMNS["speaker_id"], "speakers", "user_id"),
    "utterance_id": (
        *COLUMNS["utterance_id"][:-1],
        "clip",
        "released_path",
        "path",
        *COLUMNS["path"],
    ),
    "sha256": (),
    "stretch": (),
    "recording_sha256": (),
    "overlapping_speakers": (),
    "id": (),
}


class Entry(NamedTuple):
    """Of the first three, the last that is filled says what is withdrawn; the rest say whose."""

    speaker_id: str = ""
    utterance_id: str = ""
    sha256: str = ""  # of a source, which so stays out under any other name
    stretch: str = ""  # of a recording, which so stays out however it is cut
    # Since format 2.
    recording_sha256: str = ""  # of the file that `stretch` is in
    overlapping_speakers: str = ""  # whose turns overlap `stretch`; see `encode_speaker_ids`

    @property
    def subject(self) -> "Entry":
        if self.sha256:
            return Entry(sha256=self.sha256)
        return (
            Entry("", self.utterance_id)
            if self.utterance_id
            else Entry(normalize_name(self.speaker_id))
        )

    @property
    def name(self) -> str:
        return self.sha256 or self.utterance_id or self.speaker_id


def encode_speaker_ids(speaker_ids: Iterable[str]) -> str:
    """Return the ids percent-encoded, sorted and separated by spaces."""
    return " ".join(
        sorted({quote(normalize_name(speaker_id.strip())) for speaker_id in speaker_ids})
    )


class Overlap(NamedTuple):
    """The parts of a retained clip that withdrawn turns overlap."""

    intervals_s: list[tuple[float, float]]  # from the clip's start, disjoint and in order
    source_duration_s: float

    def is_aligned(self, treated_duration_s: float) -> bool:
        """Whether the treated clip has the source's sample count, and so its timeline."""
        return abs(treated_duration_s - self.source_duration_s) * SAMPLE_RATE < 0.5

    def requires_removal(self, treated_duration_s: float) -> bool:
        """Whether the overlap exceeds padding and cannot be located in the treated clip."""
        longest_s = max(end_s - start_s for start_s, end_s in self.intervals_s)
        return longest_s > PADDING_SECONDS and not self.is_aligned(treated_duration_s)


class Withdrawals:
    def __init__(
        self, entries: Iterable[Entry] = (), segments: Mapping[str, Segment] | None = None
    ) -> None:
        """`segments`, by `sha256`, locate clips in their recordings."""
        self.entries = [entry for entry in dict.fromkeys(entries) if entry.name]
        self.segments = segments or {}
        self._subjects = {entry.subject for entry in self.entries}
        # By path, and by the recording's checksum.
        self._stretches: dict[str, list[tuple[Span, Entry]]] = defaultdict(list)
        # By span and `sha256`: those whose recording's checksum is unknown, as in format 1.
        self._unresolved: dict[Span, dict[str, Entry]] = defaultdict(dict)
        self._resolved_recordings: set[str] = set()
        for entry in (entry for entry in self.entries if entry.stretch):
            path, span = split_source(entry.stretch)
            self._stretches[str(path)].append((span, entry))
            if entry.recording_sha256:
                self._stretches[entry.recording_sha256].append((span, entry))
            elif entry.sha256:
                self._unresolved[span][entry.sha256] = entry

    def cover(
        self, speaker_id: str | None, utterance_id: str, sha256: str | None = None, source: str = ""
    ) -> bool:
        """Whether the whole clip is withdrawn. If not, `find_overlap` gives the parts that are."""
        if not self.entries:
            return False
        segment = self.segments.get(sha256) if sha256 else None
        names = (
            Entry(normalize_name((speaker_id or "").strip())),
            Entry("", utterance_id.strip()),
            Entry(sha256=sha256 or ""),
            Entry(sha256=(segment and segment.recording_sha256) or ""),
        )
        if not self._subjects.isdisjoint(names):
            return True
        if not self._stretches:
            return False
        path, span = split_source(source or (segment.source if segment else ""))
        recording_sha256 = segment.recording_sha256 if segment else sha256
        can_be_muted = span != WHOLE and (segment is None or segment.duration_s is not None)
        if any(
            span.shares_speech(withdrawn_span)
            and not (can_be_muted and _lists_speaker(entry, speaker_id))
            for withdrawn_span, entry in self._iter_stretches(str(path), recording_sha256)
        ):
            return True
        if not (overlap := self.find_overlap(speaker_id, sha256)):
            return False
        muted_s = sum(end_s - start_s for start_s, end_s in overlap.intervals_s)
        return muted_s > _MAX_MUTED_FRACTION * overlap.source_duration_s

    def find_overlap(self, speaker_id: str | None, sha256: str | None) -> Overlap | None:
        """Return where withdrawn turns of other speakers overlap the segment `sha256`."""
        segment = self.segments.get(sha256) if sha256 and self._stretches else None
        if not segment or not (duration_s := segment.duration_s):
            return None
        offset_s = segment.start_s
        span = Span(offset_s, offset_s + duration_s, segment.channel)
        stretches = self._iter_stretches(segment.source_path, segment.recording_sha256)
        intervals_s: list[tuple[float, float]] = []
        for start_s, end_s in sorted(
            (max(0.0, own.start - offset_s), min(duration_s, (own.end or math.inf) - offset_s))
            for own, entry in stretches
            if span.compute_overlap_s(own) * SAMPLE_RATE >= 1 and _lists_speaker(entry, speaker_id)
        ):
            if intervals_s and start_s <= intervals_s[-1][1]:
                intervals_s[-1] = intervals_s[-1][0], max(end_s, intervals_s[-1][1])
            else:
                intervals_s.append((start_s, end_s))
        return Overlap(intervals_s, duration_s) if intervals_s else None

    def _iter_stretches(
        self, path: str, recording_sha256: str | None
    ) -> Iterator[tuple[Span, Entry]]:
        yield from self._stretches.get(path, ())
        if not recording_sha256:
            return
        if self._unresolved and recording_sha256 not in self._resolved_recordings:
            # A segment's checksum derives from its recording's, so a candidate can be tested.
            self._resolved_recordings.add(recording_sha256)
            for span, entries in self._unresolved.items():
                if entry := entries.get(compute_span_sha256(recording_sha256, span)):
                    self._stretches[recording_sha256].append((span, entry))
        yield from self._stretches.get(recording_sha256, ())

    def including(self, entries: Iterable[Entry]) -> "Withdrawals":
        return Withdrawals([*self.entries, *entries], self.segments)

    def encode(self) -> bytes:
        rows, table = (entry._asdict() for entry in self.entries), io.BytesIO()
        sheets.write_table(table, ".csv", Entry._fields, rows)
        return f"{_TITLE}{FORMAT}\n".encode() + table.getvalue()


def _lists_speaker(entry: Entry, speaker_id: str | None) -> bool:
    return encode_speaker_ids([speaker_id or ""]) in entry.overlapping_speakers.split()


def read_list(path: Path) -> tuple[list[Entry], list[str]]:
    """The entries of a table, and the bare names, which may each be a speaker's or a clip's."""
    if not (sheet := sheets.read_table(path, _COLUMNS, ())):
        return [], [row["speaker_id"] for _, row in sheets.read_lines(path, "speaker_id").rows]
    for _, line in itertools.islice(text_lines(path), path.suffix.lower() != ".parquet"):
        if (title := re.search(rf"{_TITLE}(\d+)", line)) and int(title[1]) > FORMAT:
            raise InputError(f"{path} was made by a later voxveil. Upgrade to read it.")
    if sheet.names.keys() == {"speaker_id", "id"}:
        raise InputError(
            f"{path}: the column id could name clips, or only number the rows. Call it "
            "utterance_id, or remove it."
        )
    entries, names = [], []
    for number, row in sheet.rows:
        speaker, clip, sha256, stretch, recording, overlapping, name = (
            sheet.cell(row, column) for column in _COLUMNS
        )
        entry = Entry(speaker, clip, sha256.lower(), stretch, recording.lower(), overlapping)
        if entry.name:
            entries.append(entry)
        elif name:
            names.append(name)
        else:
            raise InputError(f"{path}, line {number}: it has no speaker_id and no utterance_id.")
    return entries, names
