"""What the stages of one run share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from voxveil.corpora import Corpus
from voxveil.keywords.words import keys_of
from voxveil.release.ledger import Dropped
from voxveil.release.withdrawals import Withdrawals
from voxveil.schemas.keyword_tables import Changes
from voxveil.schemas.table import Table
from voxveil.schemas.tables import Clip, Speaker
from voxveil.settings import Settings
from voxveil.spools import Index, spool
from voxveil.workspace import Workspace

Row = TypeVar("Row")


class Job:
    def __init__(
        self, settings: Settings, corpus: Corpus, workspace: Workspace, withdrawals: Withdrawals
    ) -> None:
        self.withdrawals = withdrawals
        self.settings = settings
        self.corpus = corpus
        self.workspace = workspace
        self.linked = settings.goal == "protect" or settings.keep_speakers
        self._hides_suffixes = (
            not self.linked and len({c.path.suffix.lower() for c in corpus.clips}) > 1
        )
        self.dropped = Dropped({}, len(corpus.clips), settings.max_dropped)
        self.training_failures: dict[Path, str] = {}  # the cause, by the perturbation not made
        self.speakers: Sequence[Speaker] = []  # those trained so far, in this run or before
        self.substitutions: Index[Changes] = Index()  # by utterance id, for clips that have any
        self.done: Counter[str] = Counter()  # by stage: the work that no earlier run had done

    def container(self, clip: Clip) -> str:
        """Without labels, a suffix that only some speakers' files have would be one."""
        own, is_wav = self.corpus.layout.CONTAINER, clip.source_path.lower().endswith(".wav")
        return own or ("wav" if is_wav and not self._hides_suffixes else "flac")

    def released_text(self, clip: Clip) -> str | None:
        changes = self.substitutions.get(clip.utterance_id)
        return changes.text if changes and keys_of(clip.text or "") else clip.text

    def kept(self, clips: Sequence[Clip]) -> Sequence[Clip]:
        """Those that are not withdrawn, and that no stage has dropped so far."""
        if not self.dropped.reasons and not self.dropped.withdrawn:
            return clips
        return spool(clip for clip in clips if self.dropped.spares(clip.utterance_id))

    def read(self, table: Table[Row], stage: str) -> Sequence[Row]:
        return self.workspace.read(table, stage)

    def write(self, table: Table[Row], rows: Iterable[Row], stage: str) -> None:
        self.workspace.write(table, rows, stage)
