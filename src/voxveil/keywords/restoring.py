"""Putting the real words back into what some recogniser made of a sanitized clip."""

import bisect

from rapidfuzz.distance import Indel

from voxveil.keywords.counterparts import Counterparts
from voxveil.keywords.words import in_style, keys_of, rewrite, split, stretch
from voxveil.schemas.keyword_tables import Changes

_RELATED, _ALIKE = 0.5, 0.7
_MOST_EXTRA_WORDS = 3
_NEIGHBOURS = 2


def restore_text(heard: str, changes: Changes) -> tuple[str, int]:
    """The text, and how many words were put back.

    A safeword is known by its place among the clip's words. So it need not be heard rightly, and
    the same word is left alone where the speaker said it.
    """
    logged, words = split(changes.text), split(heard)
    ours, theirs = [word.key for word in logged], [word.key for word in words]
    counterparts, starts = Counterparts(ours, theirs), [word.start for word in logged]
    is_related = Indel.normalized_similarity("".join(ours), "".join(theirs)) >= _RELATED
    if len(theirs) > len(ours) == len(keys_of(" ".join(changes.replacements))):
        is_related = False  # the log has none of the clip's other words
    edits, reached = [], 0
    for place, new, original in zip(
        changes.places, changes.replacements, changes.originals, strict=True
    ):
        own = range(bisect.bisect_left(starts, place), bisect.bisect_left(starts, place + len(new)))
        span = counterparts.of(own)
        span = range(max(reached, span.start), max(reached, span.stop))
        around = range(max(0, own.start - _NEIGHBOURS), min(len(ours), own.stop + _NEIGHBOURS))
        # A transcript may be of one part of its clip, which need not be this part.
        is_amid_them = len(counterparts.of(around)) - len(span) >= len(around) - len(own) - 1
        if not (is_related and is_amid_them) or len(span) > len(own) + _MOST_EXTRA_WORDS:
            if not (likest := _likest(keys_of(new), theirs, span)):
                continue
            span = likest
        start, stop = stretch(words, span)
        plain = original.lower() if changes.text.isupper() else original
        edits.append((start, stop, in_style(plain, heard[start:stop], heard)))
        reached = span.stop
    return rewrite(heard, edits)[0], len(edits)


def _likest(keys: list[str], among: list[str], span: range) -> range | None:
    """Where the words round it give no clue, only something that looks like it will do."""

    def likeness(run: range) -> float:
        return Indel.normalized_similarity("".join(keys), "".join(among[run.start : run.stop]))

    runs = [range(i, i + n) for n in range(1, len(keys) + 2) for i in span if i + n <= span.stop]
    best = max(runs, key=likeness, default=None)
    return best if best and likeness(best) >= _ALIKE else None
