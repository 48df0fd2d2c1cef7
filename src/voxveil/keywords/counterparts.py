"""Which words of one text stand where some words of another do."""

import bisect
import itertools
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein, Opcode

_Block = tuple[range, range, bool]  # our words, theirs, and whether they are the same


class Counterparts:
    """Words that both texts have are anchors. Between two anchors, the letters decide."""

    def __init__(self, ours: Sequence[str], theirs: Sequence[str]) -> None:
        self._ours, self._theirs = ours, theirs
        self._blocks: list[_Block] = []
        steps = Levenshtein.opcodes(ours, theirs)
        for same, run in itertools.groupby(steps, key=lambda step: step.tag == "equal"):
            first, *_, last = [*run] * 2
            spans = range(first.src_start, last.src_end), range(first.dest_start, last.dest_end)
            self._blocks.append((*spans, same))

    def of(self, span: range) -> range:
        """For no words of ours: whatever they have in addition at that place."""
        first, stop = self._edge(span.start, is_stop=False), self._edge(span.stop, is_stop=True)
        return range(min(first, stop), max(first, stop))

    def _edge(self, place: int, is_stop: bool) -> int:
        block = next((block for block in self._blocks if place - is_stop in block[0]), None)
        if block is None:
            return 0 if is_stop else len(self._theirs)
        ours, theirs, same = block
        if same or place == ours.start:
            return theirs.start + place - ours.start
        if place == ours.stop:
            return theirs.stop
        our_words = self._ours[ours.start : ours.stop]
        their_words = self._theirs[theirs.start : theirs.stop]
        steps = Levenshtein.opcodes("".join(our_words), "".join(their_words))
        letter = _carried(len("".join(our_words[: place - ours.start])), list(steps))
        edges = [0, *itertools.accumulate(map(len, their_words))]
        return theirs.start + min(range(len(edges)), key=lambda i: abs(edges[i] - letter))


def _carried(letter: int, steps: Sequence[Opcode]) -> int:
    step = steps[bisect.bisect_right([step.src_start for step in steps], letter) - 1]
    return min(step.dest_start + letter - step.src_start, step.dest_end)
