"""Which treatment of each recording has been published.

Two differently treated copies of a recording can be averaged towards the original, so a second one
is made only on request, and is declared. A recording is known both by its id and by its file's
checksum: renaming it changes the one, and retagging it the other.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from voxveil.schemas.tables import PublishedCopy
from voxveil.spools import Index, T


def _by_name(copies: Iterable[tuple[PublishedCopy, T]]) -> Index[set[T]]:
    """Under each name of each recording."""
    found: Index[set[T]] = Index()
    for copy, value in copies:
        for name in (copy.utterance_id, copy.source_sha256):
            found[name] = found.get(name, set()) | {value}
    return found


def _differs(applied: Index[set[str]], utterance_id: str, sha256: str, perturbation: str) -> bool:
    return any(applied.get(name, set()) - {perturbation} for name in (utterance_id, sha256))


def altered(history: Sequence[PublishedCopy], planned: Iterable[tuple[str, str, str]]) -> int:
    """How many planned copies (id, checksum, perturbation) differ from one that is current."""
    current = _by_name((copy, copy.perturbation) for copy in history if not copy.superseded)
    return sum(_differs(current, *copy) for copy in planned) if current else 0


def extended(
    history: Sequence[PublishedCopy], shipped: Sequence[PublishedCopy]
) -> Iterator[PublishedCopy]:
    if history:
        now = _by_name((copy, copy.perturbation) for copy in shipped)
        paths = Index((repr((*_identity(c), c.sha256)), c.released_path) for c in shipped)
        for copy in history:
            name = repr((*_identity(copy), copy.sha256))
            # A row of format 1 has no path, and gives way to the same copy with one.
            if name not in paths or copy.released_path not in (None, paths[name]):
                yield replace(copy, superseded=copy.superseded or _differs(now, *_identity(copy)))
    yield from shipped


def replaced(history: Iterable[PublishedCopy], shipped: Iterable[PublishedCopy]) -> int:
    """How many of the shipped copies have a different, earlier one."""
    earlier = _by_name((c, (c.sha256, c.perturbation, c.source_sha256)) for c in history)
    return sum(
        any(
            sha256 != new.sha256 and (treatment != new.perturbation or source == new.source_sha256)
            for name in (new.utterance_id, new.source_sha256)
            for sha256, treatment, source in earlier.get(name, ())
        )
        for new in (shipped if earlier else ())
    )


def _identity(copy: PublishedCopy) -> tuple[str, str, str]:
    return copy.utterance_id, copy.source_sha256, copy.perturbation
