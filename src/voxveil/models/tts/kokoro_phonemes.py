"""Text to Kokoro's phoneme symbols: through espeak-ng, or through misaki for Mandarin."""

import functools
import logging
import re
import sys
import warnings
from typing import Any

from piper.phonemize_espeak import EspeakPhonemizer

from voxveil.errors import ModelError
from voxveil.models.sources import cache_folder
from voxveil.models.tts.kokoro_files import LANGUAGES

# Kokoro writes diphthongs and affricates as one symbol each. Rules are applied in order.
_DIPHTHONGS = {"aɪ": "I", "aʊ": "W", "eɪ": "A", "oʊ": "O", "ɔɪ": "Y"}
_AFFRICATES = {"dʒ": "ʤ", "tʃ": "ʧ"}
_ENGLISH_RULES = {
    "ʔˌn\u0329": "tn", "ʔn\u0329": "tn", "n\u0329": "ᵊn", "l\u0329": "ᵊl",
    **_DIPHTHONGS, **_AFFRICATES,
    "e": "A", "ʲ": "", "ɚ": "əɹ", "r": "ɹ", "x": "k", "ɬ": "l", "\u0303": "",
    "ɜːɹ": "ɜɹ", "ɜː": "ɜɹ", "ɪə": "iə", "ː": "", "o": "ɔ", "ɾ": "T", "ʔ": "t",
}  # fmt: skip
_OTHER_RULES = {**_DIPHTHONGS, **_AFFRICATES, "c\u0327": "ç"}
_RULES = {"en": _ENGLISH_RULES, "it": {**_OTHER_RULES, "dz": "ʣ", "ts": "ʦ"}}
_HAN_RUN = re.compile(r"([\u4e00-\u9fff]+)")
_LATIN_RUN = re.compile(r"[A-Za-z][A-Za-z' ]*")


def phonemize_sentences(text: str, language: str) -> list[str]:
    """Return the symbols of each sentence of `text`. `language` has no region."""
    text = re.sub(r"[\[\]\x00-\x1f]", " ", text)  # espeak-ng reads [[this]] as phonemes
    if not (espeak_voice := LANGUAGES[language].espeak_voice):
        return re.split(r"(?<=[.!?]) +", _phonemize_mandarin(text))
    sentences = []
    for symbols in _load_espeak().phonemize(espeak_voice, text.lower() if text.isupper() else text):
        sentence = "".join(symbols)
        for old, new in _RULES.get(language, _OTHER_RULES).items():
            sentence = sentence.replace(old, new)
        sentences.append(sentence)
    return sentences


def _phonemize_mandarin(text: str) -> str:
    import cn2an

    converter, simplify = load_mandarin_converter()
    with warnings.catch_warnings(action="ignore"):  # cn2an warns at a number that it cannot read
        text = converter.map_punctuation(cn2an.transform(simplify(text), "an2cn"))
    # misaki passes Latin letters through, and Kokoro would take them for phonemes.
    return "".join(
        converter.legacy_call(run)
        if _HAN_RUN.fullmatch(run)
        else _LATIN_RUN.sub(lambda word: f" {' '.join(phonemize_sentences(word[0], 'en'))} ", run)
        for run in _HAN_RUN.split(text)
    )


@functools.cache
def _load_espeak() -> EspeakPhonemizer:
    return EspeakPhonemizer()


@functools.cache
def load_mandarin_converter() -> tuple[Any, Any]:
    """Return misaki's Mandarin converter, and a function from traditional to simplified script."""
    if sys.version_info >= (3, 13):
        raise ModelError("Mandarin synthesis needs misaki, which needs Python 3.11 or 3.12.")
    import jieba
    import opencc
    from misaki.zh import ZHG2P

    jieba.setLogLevel(logging.WARNING)
    # By default jieba unmarshals a file with a fixed name in the shared temporary directory.
    jieba.dt.tmp_dir = str(cache_folder())
    cache_folder().mkdir(parents=True, exist_ok=True)
    return ZHG2P(), opencc.OpenCC("t2s").convert
