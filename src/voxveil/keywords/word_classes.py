"""The class of a word, which decides the bucket that its safeword comes from."""

from voxveil.errors import InputError
from voxveil.keywords.words import keys_of

CLASSES = (
    *("noun", "plural", "verb", "past", "gerund", "adjective", "adverb"),
    *("name", "place", "organisation", "number"),
)
CLASS_COLUMN = ("word_class", "bucket")

_BEFORE_A_VERB = {
    *("to", "i", "you", "we", "they", "he", "she", "not", "never", "dont", "didnt", "cant"),
    *("will", "would", "can", "could", "shall", "should", "may", "might", "must"),
}


def read_class(cell: str, where: str) -> str | None:
    name = cell.lower().replace("z", "s")
    if name and name not in CLASSES:
        raise InputError(f"{where}: the class must be empty, or one of {', '.join(CLASSES)}.")
    return name or None


def guess_class(phrase: str, before: str, language: str) -> str:
    """From the phrase's last word and the text before it. Outside English all are nouns."""
    keys = keys_of(phrase)
    if any(key[0].isdecimal() for key in keys):
        return "number"
    if not language.startswith("en") or not keys:
        return "noun"
    from lemminflect import getAllLemmas

    word, lemmas = keys[-1], getAllLemmas(keys[-1])
    if not lemmas or (phrase.istitle() and before.rstrip()[-1:].islower()):
        return "name"
    after_subject = bool(_BEFORE_A_VERB.intersection(keys_of(before[-20:])[-1:]))
    if "VERB" in lemmas and (after_subject or lemmas.keys() <= {"VERB", "AUX"}):
        if word in lemmas["VERB"] or word.endswith("s"):
            return "verb"
        return "gerund" if word.endswith("ing") else "past"
    if "ADV" in lemmas and (word.endswith("ly") or len(lemmas) == 1):
        return "adverb"
    if "ADJ" in lemmas:
        return "adjective"
    return "noun" if word in lemmas.get("NOUN", [word]) else "plural"
