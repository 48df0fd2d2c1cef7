"""Which report files may be counted together."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from voxveil.errors import InputError
from voxveil.praka.reports import UNREADABLE, ReportFile, inspect

log = logging.getLogger(__name__)

MALFORMED = "malformed"


@dataclass
class Refusals:
    """Counts by reason. The reports of a file with no readable footer cannot be counted."""

    files: Counter[str] = field(default_factory=Counter)
    reports: Counter[str] = field(default_factory=Counter)

    def add(self, reason: str, reports: int, files: int = 1) -> None:
        self.files[reason] += files
        self.reports[reason] += reports

    def sift(
        self, files: Iterable[ReportFile], wanted: Callable[[ReportFile], bool], reason: str
    ) -> list[ReportFile]:
        kept = []
        for file in files:
            if wanted(file):
                kept.append(file)
            else:
                self.add(reason, file.rows)
        return kept


def sort_out(
    paths: Iterable[Path], vocabulary: str | None, p: float | None, refusals: Refusals
) -> list[ReportFile]:
    """Without a vocabulary's checksum or a p, those of the most reports are taken."""
    files = []
    for path in paths:
        try:
            files.append(inspect(path))
        except UNREADABLE:
            refusals.add(MALFORMED, 0)
    if vocabulary:
        files = refusals.sift(files, lambda f: f.vocabulary == vocabulary, "another vocabulary")
    if p:
        files = refusals.sift(files, lambda f: f.header.mechanism.p == p, "another p")
    if not (files := _without_repeats(files, refusals)):
        return []
    usual = _commonest(files, lambda file: (file.vocabulary, file.header.mechanism))
    mechanism = usual.header.mechanism
    files = refusals.sift(files, lambda f: f.vocabulary == usual.vocabulary, "another vocabulary")
    files = refusals.sift(files, lambda f: f.header.mechanism.p == mechanism.p, "another p")
    files = refusals.sift(files, lambda f: f.header.mechanism == mechanism, "another --bits")
    return refusals.sift(files, lambda f: f.header.words == usual.header.words, MALFORMED)


def _commonest(files: Sequence[ReportFile], kind: Callable[[ReportFile], Hashable]) -> ReportFile:
    reports: Counter[Hashable] = Counter()
    for file in files:
        reports[kind(file)] += file.rows
    (usual, most), *others = reports.most_common(2)
    if others and others[0][1] == most:
        raise InputError(
            "As many reports have one vocabulary, p or --bits as another. Choose with --vocabulary "
            "and --p, or move some files away."
        )
    return next(file for file in files if kind(file) == usual)


def _without_repeats(files: Sequence[ReportFile], refusals: Refusals) -> list[ReportFile]:
    """Of runs that share a user, the latest whole one counts."""
    runs: dict[tuple[str, int], dict[int, ReportFile]] = defaultdict(dict)
    for file in files:
        runs[file.header.source, file.header.run].setdefault(file.header.part, file)

    def merit(parts: list[ReportFile]) -> tuple[bool, int]:
        return sum(file.rows for file in parts) == parts[0].header.users, parts[0].header.run

    counted: set[tuple[str, int]] = set()
    superseded: set[tuple[str, int]] = set()
    chosen: set[Path] = set()
    for run, parts in sorted(runs.items(), key=lambda run: merit([*run[1].values()]), reverse=True):
        header = next(iter(parts.values())).header
        earlier = {(header.source, number) for number in header.supersedes}
        if run not in superseded and counted.isdisjoint(earlier):
            counted.add(run)
            superseded |= earlier
            chosen |= {file.path for file in parts.values()}
            if (missing := header.users - sum(file.rows for file in parts.values())) > 0:
                log.warning("A run lacks some of its files, and with them %d reports.", missing)
    return refusals.sift(files, lambda file: file.path in chosen, "repeated")
