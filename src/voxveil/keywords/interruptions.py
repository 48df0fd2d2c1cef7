"""Words of a transcript that can interrupt a phrase: annotation tags and fillers."""

import bisect
import re
from collections.abc import Sequence

from voxveil.annotations import ANNOTATION_TAG
from voxveil.keywords.words import Word

_FILLER = re.compile(r"u+h+m*|u+m+|e+r+m*|[ae]+h+m*|h+m+|m+h*m+|h?eu+h*|[嗯呃啊额唔]")


def is_filler(key: str) -> bool:
    return bool(_FILLER.fullmatch(key))


def find_enclosing_tags(text: str, words: Sequence[Word]) -> dict[int, tuple[int, int]]:
    """Map the index of each of `words` that is inside an annotation tag to the tag's offsets."""
    starts = [word.start for word in words]
    return {
        index: tag.span()
        for tag in ANNOTATION_TAG.finditer(text)
        for index in range(*(bisect.bisect_left(starts, offset) for offset in tag.span()))
    }
