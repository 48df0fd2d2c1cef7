"""Taking what was withdrawn out of a release. It needs no corpus and no model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from voxveil.errors import InputError
from voxveil.release import history
from voxveil.release.contents import DamagedAudioError, Release
from voxveil.release.description import singles_out
from voxveil.release.destination import Existing
from voxveil.release.withdrawals import Withdrawals
from voxveil.schemas.tables import PublishedCopy, ReleasedClip
from voxveil.spools import Index, spool
from voxveil.workflow.muting import open_muted_copies
from voxveil.workflow.traces import Traces
from voxveil.workspace import Workspace


class ClipCounts(NamedTuple):
    removed: int
    muted: int
    remaining: int


def recall(
    out: Path, existing: Existing, workspace: Workspace, traces: Traces, withdrawals: Withdrawals
) -> ClipCounts:
    """Remove withdrawn clips from the release at `out`, and mute withdrawn turns in the rest."""
    release = Release.read(out, existing.description)
    copies = Index((f"{copy.released_path} {copy.sha256}", copy) for copy in traces.published)
    labels = Index((row.pseudonym, row.source) for row in traces.pseudonyms)
    staged = Index((str(e.released_path), e.staged_path) for e in traces.ledger)
    muted_paths: Index[Path] = Index()  # by released path

    def sources(clip: ReleasedClip) -> list[Path]:
        if clip.path in muted_paths:
            return [muted_paths[clip.path]]
        spare = staged.get(clip.path)
        return [out / clip.path, *([workspace.root / spare] if spare else [])]

    def copy_of(clip: ReleasedClip) -> PublishedCopy:
        sha256 = muted_copies.unmuted_checksums.get(clip.sha256, clip.sha256)
        copy = copies.get(f"{clip.path} {sha256}") or copies.get(f"{None} {sha256}")
        if not copy:
            raise InputError(f"{workspace.root} has no record of {out / clip.path}. Check --work.")
        return replace(copy, speaker_id=copy.speaker_id or labels.get(clip.speaker_id))

    def iter_retained_clips() -> Iterator[tuple[ReleasedClip, PublishedCopy]]:
        for clip in release.clips:
            if existing.checksums.get(clip.path) != clip.sha256:
                continue
            copy = copy_of(clip)
            if withdrawals.cover(copy.speaker_id, copy.utterance_id, copy.source_sha256):
                continue
            overlap = withdrawals.find_overlap(copy.speaker_id, copy.source_sha256)
            if overlap and overlap.requires_removal(clip.duration_s):
                continue
            if overlap and overlap.is_aligned(clip.duration_s):
                if not (sha256 := muted_copies.create_copy(sources(clip), clip.sha256, overlap)):
                    raise DamagedAudioError(out / clip.path)
                if sha256 != clip.sha256:
                    muted_paths[clip.path] = muted_copies.get_path(sha256)
                    clip = replace(clip, sha256=sha256)
            yield clip, copy

    with open_muted_copies(workspace) as muted_copies:
        kept = spool(iter_retained_clips())
        muted_copies.save_checksums()
        if len(kept) < len(release.clips) or muted_paths or not existing.is_whole:
            narrowed = _narrowed(release, kept, traces)
            narrowed.publish(out, out, labels, sources, workspace.confirm_held)
    return ClipCounts(len(release.clips) - len(kept), len(muted_paths), len(kept))


def _narrowed(
    release: Release, kept: Sequence[tuple[ReleasedClip, PublishedCopy]], traces: Traces
) -> Release:
    about, clips, known = release.description, spool(clip for clip, _ in kept), release.details
    details = Index(
        (c.utterance_id, known[c.utterance_id]) for c in clips if c.utterance_id in known
    )
    if words := about.words_replaced:
        paths = Index.of(clip.path for clip in clips)
        counts = spool(len(s.originals) for s in traces.substitutions if s.released_path in paths)
        words = replace(words, words=sum(counts), clips=sum(map(bool, counts)))
    about = replace(
        about,
        languages=sorted({clip.language for clip in clips}),
        released=len(clips),
        withdrawn=about.withdrawn + about.released - len(clips),
        replaced=about.replaced and history.replaced(traces.published, (copy for _, copy in kept)),
        speakers=len(Index.of(str(copy.speaker_id) for _, copy in kept)),
        hours=round(sum(clip.duration_s for clip in clips) / 3600, 4),
        words_replaced=words,
        singles_out=singles_out(
            (c.speaker_id, details.get(clip.utterance_id, {})) for clip, c in kept
        ),
    )
    return Release(about, clips, details)
