"""The keyword file. Messages give line numbers, since they may end up in a log."""

import re
from collections.abc import Container
from pathlib import Path

from voxveil.errors import InputError
from voxveil.keywords.matching import Keyword
from voxveil.keywords.word_classes import CLASS_COLUMN, read_class
from voxveil.sheets import SEPARATOR, read_list

MAX_KEYWORDS = 100_000
MAX_CHARACTERS = 200

_COLUMNS = {
    "keyword": ("keywords", "word", "words", "phrase", "term"),
    "speaker_id": ("speaker", "speakerid", "user_id", "user", "client_id"),
    "class": CLASS_COLUMN,
    "sample": ("samples", "sample_path"),
}
_KEYWORD_COLUMN = re.compile(r"\W*(keyword|word|phrase|term)s?[\W\d_]*", re.IGNORECASE)


def read_keywords(path: Path, speakers: Container[str]) -> list[Keyword]:
    """A row with no speaker, or with *, is for everyone."""
    sheet, keywords = read_list(path, _COLUMNS), []
    for number, row in sheet.rows:
        text, speaker, word_class, sample = (sheet.cell(row, column) for column in _COLUMNS)
        where = f"{path}, line {number}"
        if sum(bool(cell and _KEYWORD_COLUMN.fullmatch(name)) for name, cell in row.items()) > bool(
            text
        ):
            raise InputError(f"{where}: a second column holds keywords. Move them into the first.")
        if not text:
            continue
        if len(text) > MAX_CHARACTERS or SEPARATOR.search(text):
            raise InputError(
                f"{where}: this could be several keywords. Give each a row of its own, with no "
                f"comma or other separator, and at most {MAX_CHARACTERS} characters."
            )
        keyword = Keyword(
            text,
            read_class(word_class, where),
            None if speaker in ("", "*") else speaker,
            path.parent / sample if sample else None,
            number,
        )
        if not keyword.keys:
            raise InputError(f"{where}: a keyword needs a letter or a digit.")
        if keyword.speaker_id and speaker not in speakers:
            raise InputError(
                f"{where}: the corpus has no such speaker, so the keyword would stay in. Correct "
                "the id, or remove the row."
            )
        keywords.append(keyword)
        if len(keywords) > MAX_KEYWORDS:
            raise InputError(f"{path} has over {MAX_KEYWORDS:,} keywords. Shorten it.")
    if not keywords:
        raise InputError(f"{path} lists no keyword. Put one on each line.")
    return keywords
