"""Making reports: for a table of users, or for one client."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from voxveil.errors import InputError
from voxveil.praka.answers import Answers, Overlap
from voxveil.praka.inputs import identity, read_choices, read_vocabulary, vocabulary_of
from voxveil.praka.mechanism import Mechanism
from voxveil.praka.reports import Header, encode
from voxveil.storage import write_atomically
from voxveil.validation import AnyPath, LocalPath, Validated
from voxveil.workspace import open_workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reported:
    reports: Path
    work: Path
    users: int
    words: int
    outside_vocabulary: int  # keywords, which are not reported
    users_left_out: int  # of the earlier runs whose place this one takes
    p: float
    bits: int
    epsilon_per_word: float
    most_keywords: int
    epsilon_per_user: float  # between two lists of at most that many keywords
    epsilon_for_any_list: float


class _Options(Validated):
    keywords: LocalPath
    reports: LocalPath
    vocabulary: LocalPath
    work: LocalPath
    key: LocalPath | None = None
    p: float | None = None
    epsilon: float | None = None
    bits: int = 1


def praka_report(keywords: AnyPath, reports: AnyPath, **options: Any) -> Reported:
    """Writes a report for each user of a table into the folder `reports`."""
    given = _Options.parse({"keywords": keywords, "reports": reports, **options})
    mechanism, folder = Mechanism.of(given.p, given.epsilon, given.bits), given.reports
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the reports.")
    if given.work.is_relative_to(folder) or given.keywords.is_relative_to(folder):
        raise InputError(f"{folder} is to be handed on. Keep the keywords and --work out of it.")
    words, choices = read_vocabulary(given.vocabulary), read_choices(given.keywords)
    with open_workspace(given.work, given.key):
        answers = Answers(given.work, mechanism)
        overlap = answers.extend(choices, list(words))
        for part, data in enumerate(_files(answers, choices, words, overlap)):
            write_atomically(folder / _name(answers, answers.run, f"{part:05}"), data, durable=True)
        for run in overlap.runs:
            for path in folder.glob(_name(answers, run, "*")):
                path.unlink()
    if overlap.left_out:
        log.warning(
            "This run takes the place of earlier ones that had some of its users. It lacks %d of "
            "theirs, who no longer count: report those again to keep them.",
            overlap.left_out,
        )
    reported = [sum(word in words for word in own) for own in choices.values()]
    most = max(1, *reported)
    return Reported(
        reports=folder,
        work=given.work,
        users=len(choices),
        words=len(words),
        outside_vocabulary=sum(map(len, choices.values())) - sum(reported),
        users_left_out=overlap.left_out,
        p=mechanism.p,
        bits=mechanism.bits,
        epsilon_per_word=mechanism.epsilon,
        most_keywords=most,
        epsilon_per_user=min(2 * most, len(words)) * mechanism.epsilon,
        epsilon_for_any_list=len(words) * mechanism.epsilon,
    )


def praka_client_report(
    keywords: Iterable[str],
    vocabulary: Iterable[str],
    work: AnyPath,
    *,
    p: float | None = None,
    epsilon: float | None = None,
    bits: int = 1,
) -> bytes:
    """One user's report, as a Parquet file to send. `work` stays on their device, for good."""
    if isinstance(keywords, str) or isinstance(vocabulary, str | PathLike):
        raise InputError("Give the keywords and the vocabulary as lists of words.")
    mechanism, words = Mechanism.of(p, epsilon, bits), vocabulary_of(vocabulary)
    choices = {"this client": list(map(identity, keywords))}
    with open_workspace(Path(work).expanduser(), None) as workspace:
        answers = Answers(workspace.root, mechanism)
        (data,) = _files(answers, choices, words, answers.extend(choices, list(words)))
    return data


def _files(
    answers: Answers, users: Collection[str], words: Mapping[str, str], overlap: Overlap
) -> Iterator[bytes]:
    for part, packed in enumerate(answers.shuffled(users, list(words))):
        header = Header(
            mechanism=answers.mechanism,
            words=len(words),
            source=answers.source,
            run=answers.run,
            supersedes=overlap.runs,
            part=part,
            users=len(users),
        )
        yield encode(packed, header, list(words.values()))


def _name(answers: Answers, run: int, part: str) -> str:
    return f"{answers.source}-{run:04}-{part}.parquet"
