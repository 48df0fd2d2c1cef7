"""The base forms of inflected words."""

import functools
from typing import NamedTuple

_MIN_BASE_LENGTH = 3  # "as" is not the plural of "a"
# (inflected ending, base ending), for plurals and genitives that no dictionary lists.
_NOUN_ENDINGS = {
    "en": (("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("hes", "h"), ("ies", "y")),
    "de": (("s", ""), ("es", ""), ("e", ""), ("n", ""), ("en", ""), ("er", ""), ("ern", "")),
    "es": (("s", ""), ("es", ""), ("ces", "z")),
    "fr": (("s", ""), ("ux", "u"), ("aux", "al")),
    "it": (("i", "o"), ("i", "e"), ("e", "a")),
    "nl": (("s", ""), ("en", "")),
    "pt": (("s", ""), ("es", ""), ("oes", "ao"), ("ais", "al"), ("ns", "m")),
}


class BaseForm(NamedTuple):
    key: str
    is_verb: bool


@functools.lru_cache(maxsize=100_000)
def get_base_forms(key: str, language: str) -> tuple[BaseForm, ...]:
    """Return the words of which the folded word `key` may be an inflection."""
    if forms := get_dictionary_forms(key, language):
        return tuple(form for form in forms if form.key != key)
    endings = _NOUN_ENDINGS.get(language.partition("-")[0], ())
    bases = (key.removesuffix(ending) + base for ending, base in endings if key.endswith(ending))
    return tuple(BaseForm(base, False) for base in bases if len(base) >= _MIN_BASE_LENGTH)


def get_dictionary_forms(key: str, language: str) -> list[BaseForm]:
    """Return the lemmas of `key` in the English dictionary; none for other words or languages.

    Only nouns and main verbs count as inflected: "was" does not disclose "be".
    """
    if not language.startswith("en"):
        return []
    from lemminflect import getAllLemmas

    lemmas = getAllLemmas(key)
    if "AUX" in lemmas:
        return [BaseForm(key, False)]
    forms = (
        BaseForm(lemma if tag in ("NOUN", "VERB") else key, tag == "VERB")
        for tag, tag_lemmas in lemmas.items()
        for lemma in tag_lemmas
    )
    return [form for form in dict.fromkeys(forms) if len(form.key) >= min(len(key), 2)]
