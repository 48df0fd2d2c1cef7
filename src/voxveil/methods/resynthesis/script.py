"""Something for the public voices to read: random words of Whisper's vocabulary."""

import functools
import unicodedata
from collections.abc import Container

import numpy as np
from whisper.tokenizer import get_tokenizer

_WORDS_PER_LINE = (6, 26)
_COMMA_SHARE = 0.1
# How Unicode's names begin for the letters of each language that is not written in Latin ones.
_SCRIPTS = {
    **dict.fromkeys(("bg", "kk", "ru", "sr", "uk"), "CYRILLIC"),
    **dict.fromkeys(("ar", "fa", "ur"), "ARABIC"),
    "el": "GREEK",
    "he": "HEBREW",
    "ja": "HIRAGANA",
    "ko": "HANGUL",
    "zh": "CJK",
}
# Sounds that accents swap for each other.
_NEIGHBOURS = "iɪe ɛæe aæɑʌ ɑɒɔo uʊo əʌɐa ɜɛɚ θtsf ðdz vwb ɹɾrl sz ʃʒs td pb kɡ nŋ"


@functools.cache
def _vocabulary(script: str) -> list[str]:
    """The commonest first."""
    tokenizer = get_tokenizer(multilingual=True)
    pieces = (tokenizer.decode([token]) for token in range(256, tokenizer.eot))
    return [
        word
        for piece in pieces
        if (word := piece.strip()).isalpha()
        and all(unicodedata.name(letter, "").startswith(script) for letter in word)
        and (script != "LATIN" or (piece[0] == " " and word.islower() and _is_sayable(word)))
    ]


def _is_sayable(word: str) -> bool:
    """Not a fragment that would be spelled out letter by letter."""
    return any(vowel in unicodedata.normalize("NFD", word) for vowel in "aeiouy")


def random_line(language: str, generator: np.random.Generator) -> str:
    words = _vocabulary(_SCRIPTS.get(language, "LATIN"))
    # Ranks even on a log scale follow Zipf's law; the exponent gives rare words more of a turn.
    ranks = len(words) ** generator.random(generator.integers(*_WORDS_PER_LINE)) ** 0.7
    commas = np.where(generator.random(len(ranks)) < _COMMA_SHARE, ", ", " ")
    line = "".join(words[int(rank) - 1] + comma for rank, comma in zip(ranks, commas, strict=True))
    return line.rstrip(", ") + generator.choice([".", ".", ".", "?"])


def with_an_accent(
    phonemes: list[str], known: Container[str], generator: np.random.Generator
) -> list[str]:
    """The same number of sounds, with a few kinds swapped for a neighbour throughout."""
    swaps = {}
    for group in generator.choice(_NEIGHBOURS.split(), generator.integers(7), replace=False):
        said, heard = generator.choice(list(group), 2, replace=False)
        if heard in known:
            swaps[said] = str(heard)
    return [swaps.get(sound, sound) for sound in phonemes]
