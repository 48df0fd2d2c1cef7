"""Each user's first answer for each word, which is the only one that they ever give.

Answers with fresh coins could be averaged, and with the same coins a changed bit would show a
changed keyword.
"""

import json
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from voxveil.errors import InputError
from voxveil.praka.mechanism import Bits, Mechanism, secret_order
from voxveil.praka.reports import Packed, from_column, to_column, to_parquet
from voxveil.storage import write_atomically

FORMAT = 1
MAX_BYTES = 2_000_000_000

_FILE = "praka/answers.parquet"
_BITS_AT_ONCE = 1 << 24


class Overlap(NamedTuple):
    runs: tuple[int, ...]  # the earlier ones that share a user with this, and so give way to it
    left_out: int  # their users that this run lacks


class Answers:
    def __init__(self, work: Path, mechanism: Mechanism) -> None:
        self._path, self.mechanism = work / _FILE, mechanism
        self.source, self.run = secrets.token_hex(8), 1
        self._users: dict[str, int] = {}
        self._words: dict[str, int] = {}  # in the order in which they were first asked about
        self._histories: list[list[int]] = [[]]  # each set of runs that some user reported in
        self._history_of = np.zeros(0, np.int64)
        self._answered = np.zeros(0, np.int64)  # how many of the words, from the first on
        self._packed: Packed = np.zeros((0, 0), np.uint8)
        if self._path.exists():
            self._load()

    def extend(self, keywords: Mapping[str, Collection[str]], words: Sequence[str]) -> Overlap:
        """Answers whatever these users have not been asked yet, and stores it for good."""
        for names, known in ((keywords, self._users), (words, self._words)):
            for name in names:
                known.setdefault(name, len(known))
        width = -(-len(self._words) * self.mechanism.bits // 8)
        if width * len(self._users) > MAX_BYTES:
            raise InputError(
                f"The answers would take over {MAX_BYTES // 10**9} GB. Give each part of the users "
                "a work folder of its own, and always the same one."
            )
        joined = len(self._users) - len(self._packed)
        self._packed = np.pad(self._packed, ((0, joined), (0, width - self._packed.shape[1])))
        self._answered = np.pad(self._answered, (0, joined))
        self._history_of = np.pad(self._history_of, (0, joined))
        rows, own = self._rows(keywords), list(keywords.values())
        for some in self._in_batches(np.flatnonzero(self._answered[rows] < len(self._words))):
            self._answer(rows[some], [own[user] for user in some])
        overlap = self._note_run(rows)
        self._save()
        return overlap

    def _note_run(self, rows: NDArray[np.intp]) -> Overlap:
        own, places = np.unique(self._history_of[rows], return_inverse=True)
        runs = {run for history in own for run in self._histories[history]}
        counted = np.array([bool(runs.intersection(history[-1:])) for history in self._histories])
        before = counted[self._history_of]
        self._history_of[rows] = len(self._histories) + places
        histories = self._histories + [[*self._histories[history], self.run] for history in own]
        used, self._history_of = np.unique(np.r_[0, self._history_of], return_inverse=True)
        self._histories, self._history_of = [histories[i] for i in used], self._history_of[1:]
        return Overlap(tuple(sorted(runs)), int(before.sum() - before[rows].sum()))

    def shuffled(self, users: Collection[str], words: Sequence[str]) -> Iterator[Packed]:
        """The users' reports on these words, in batches."""
        columns = np.array([self._words[word] for word in words])
        for rows in self._in_batches(self._rows(users)[secret_order(len(users))]):
            yield _pack(self._unpack(rows).take(columns, axis=1))

    def _answer(self, rows: NDArray[np.intp], keywords: Sequence[Collection[str]]) -> None:
        sensitive = np.zeros((len(rows), len(self._words)), bool)
        for place, own in enumerate(keywords):
            for word in filter(self._words.__contains__, own):
                sensitive[place, self._words[word]] = True
        answers = self.mechanism.answer(sensitive)
        if self._answered[rows].any():
            given = np.arange(len(self._words)) < self._answered[rows, None]
            answers = np.where(given[..., None], self._unpack(rows), answers)
        self._packed[rows], self._answered[rows] = _pack(answers), len(self._words)

    def _rows(self, users: Collection[str]) -> NDArray[np.intp]:
        return np.fromiter(map(self._users.__getitem__, users), np.intp, len(users))

    def _in_batches(self, rows: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
        size = max(1, _BITS_AT_ONCE // len(self._words))
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def _unpack(self, rows: NDArray[np.intp]) -> Bits:
        shape = len(rows), len(self._words), self.mechanism.bits
        bits = np.unpackbits(self._packed[rows], axis=1, count=shape[1] * shape[2])
        return bits.view(bool).reshape(shape)

    def _load(self) -> None:
        try:
            with pq.ParquetFile(self._path, page_checksum_verification=True) as file:
                about, table = json.loads(file.metadata.metadata[b"voxveil"]), file.read()
        except (OSError, pa.ArrowException):
            raise InputError(
                f"{self._path} is damaged. Restore it from a backup: answering again with fresh "
                "coins would weaken every user's privacy."
            ) from None
        if about["format"] > FORMAT:
            raise InputError(f"{self._path} was made by a later voxveil. Upgrade to use it.")
        if (first := Mechanism(**about["mechanism"])) != self.mechanism:
            raise InputError(
                f"Users of this work folder have answered with --p {first.p} --bits {first.bits}. "
                "A second answer under other settings would weaken their privacy, so use those."
            )
        self.source, self.run = about["source"], about["run"] + 1
        self._words = {word: place for place, word in enumerate(about["words"])}
        self._users = {user: place for place, user in enumerate(table["user_id"].to_pylist())}
        self._history_of, self._answered = (table[n].to_numpy() for n in ("history", "answered"))
        self._histories = about["histories"]
        self._packed = from_column(table["answers"].combine_chunks())

    def _save(self) -> None:
        about = {
            "format": FORMAT,
            "mechanism": self.mechanism.model_dump(),
            "source": self.source,
            "run": self.run,
            "histories": self._histories,
            "words": list(self._words),
        }
        columns = {
            "user_id": list(self._users),
            "history": self._history_of,
            "answered": self._answered,
            "answers": to_column(self._packed),
        }
        write_atomically(
            self._path, to_parquet(pa.table(columns), {"voxveil": json.dumps(about)}), durable=True
        )


def _pack(answers: Bits) -> Packed:
    return np.packbits(answers.reshape(len(answers), -1), axis=1)
