"""Whom a list of withdrawals means, by ids of the corpus or by names from a release."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from voxveil.corpora.base import is_audio
from voxveil.errors import InputError, some_of
from voxveil.release.unlinking import UNLINKED
from voxveil.release.withdrawals import Entry
from voxveil.spools import Index
from voxveil.workflow.traces import Trace, Traces


@dataclass(frozen=True)
class Resolved:
    known: list[Entry]  # in the corpus's own ids
    unknown: list[Entry]


def resolve(traces: Traces, entries: Sequence[Entry], bare: Sequence[str] = ()) -> Resolved:
    """A `bare` name may be a speaker's or a clip's, but not both."""
    either = [(Entry(name), Entry("", name)) for name in bare]
    asked = {e.subject for e in (*entries, *(e for pair in either for e in pair)) if not e.sha256}
    asked |= {Entry(e.speaker_id) for e in entries if e.speaker_id and not e.sha256}
    meanings, near = _meanings(traces, asked)
    known: list[Entry] = []
    unknown: list[Entry] = []
    for entry in entries:
        meant = meanings.get(entry.subject)
        owner = meanings.get(Entry(entry.speaker_id), entry).speaker_id
        if meant and owner and not entry.stretch and meant.speaker_id != owner:
            raise InputError(f"The clip {entry.name} is not the speaker {entry.speaker_id}'s.")
        if entry.sha256 or (meant and meant.subject == entry.subject):
            known.append(entry)
        else:
            (known if meant else unknown).append(meant.subject if meant else entry)
    for pair in either:
        if len(found := [meanings[entry].subject for entry in pair if entry in meanings]) > 1:
            raise InputError(
                f"{pair[0].name} is both a speaker and a clip. Head the list with speaker_id or "
                "utterance_id."
            )
        known += found
        unknown += [] if found else pair
    # A spreadsheet takes the zeros from 007, and that speaker must not stay in for it.
    if slips := some_of(
        f"{e.name} for {near[_loosely(e)]}" for e in unknown if _loosely(e) in near
    ):
        raise InputError(f"Ids to withdraw must be exact, but there is {slips}. Correct them.")
    return Resolved(known, unknown)


def _meanings(traces: Traces, asked: set[Entry]) -> tuple[dict[Entry, Entry], dict[Entry, str]]:
    """What each name that is asked for means, and the ids that are almost such a name."""
    own: dict[Entry, Entry] = {}
    others: dict[Entry, Entry] = {}
    near = {}
    loose = set(map(_loosely, asked))
    for trace in traces if asked else ():
        speaker = Entry((trace.speaker_id or "").strip())
        clip = Entry(speaker.speaker_id, trace.utterance_id.strip())
        for meant in (speaker, clip):
            if meant.subject in asked:
                own.setdefault(meant.subject, meant)
            if _loosely(meant) in loose:
                near[_loosely(meant)] = meant.name
        for name in _other_names(trace):
            if (alias := Entry("", name)) in asked and others.setdefault(alias, clip)[1] != clip[1]:
                others[alias] = Entry()  # several clips go by it
    if labels := {entry.speaker_id for entry in asked - own.keys()} - {""}:
        others |= _labelled(traces, labels)
    return {alias: meant for alias, meant in others.items() if meant.name} | own, near


def _other_names(trace: Trace) -> Iterator[str]:
    """The ends of its released path and of its source's, with and without their suffixes."""
    for path in filter(None, (trace.released_path, trace.source)):
        parts = path.split("/")
        for name in ("/".join(parts[start:]) for start in range(len(parts))):
            yield name
            if is_audio(name):
                yield name.rpartition(".")[0]


def _labelled(traces: Traces, labels: set[str]) -> dict[Entry, Entry]:
    """The speakers whom releases know by these labels. Clips have pseudonyms too."""
    speakers = Index((t.utterance_id, t.speaker_id) for t in traces if t.speaker_id)
    everyone, found = Index.of(speakers.values()), {}
    labels = labels - {
        name for t in traces if t.released_path for name in _other_names(t) if name in labels
    }
    for row in (row for row in traces.pseudonyms if row.pseudonym in labels):
        if row.source.startswith(UNLINKED):
            found[Entry(row.pseudonym)] = Entry(
                speakers.get(row.source.removeprefix(UNLINKED), "").strip()
            )
        elif row.source in everyone:
            found[Entry(row.pseudonym)] = Entry(row.source.strip())
    return found


def _loosely(entry: Entry) -> Entry:
    return Entry(
        *(cell.casefold().removesuffix(".0").lstrip("0") or cell for cell in entry.subject)
    )
