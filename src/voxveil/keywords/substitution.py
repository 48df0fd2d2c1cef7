"""One clip: replace its keywords, change its voice, and listen to what comes of it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from voxveil.audio import MIN_SECONDS, SAMPLE_RATE, Waveform
from voxveil.errors import ClipError
from voxveil.keywords import safewords, splicing
from voxveil.keywords.entities import unlisted
from voxveil.keywords.matching import Keyword, Matcher
from voxveil.keywords.recording import Ears, Recording
from voxveil.keywords.settings import KINDS, KeywordSettings
from voxveil.keywords.spotting import Hit, Templates, listen_again, merged, spot
from voxveil.keywords.word_classes import guess_class
from voxveil.keywords.words import in_style, keys_of, rewrite
from voxveil.methods.base import Utterance
from voxveil.models.model import Weights
from voxveil.models.tts import load_tts_model
from voxveil.schemas.keyword_tables import Changes

VERSION = 1  # part of every transform id: raising it replaces all published clips
# Raise it when matching or spotting finds more. Published clips are then checked, not replaced.
SEARCH_VERSION = 2
GAP = "[...]"  # what a transcript has where there is silence or a tone

# For each try: the seconds more that the next takes out round a keyword that was still heard.
_MARGINS = (0.03, 0.08, 0.15, 0.25, 0.25)


@dataclass(frozen=True, eq=False, repr=False)
class Brief:
    """All that the workers are told of the keywords."""

    settings: KeywordSettings
    keywords: Mapping[str | None, Sequence[Keyword]]  # by speaker; None is everyone
    # Each by language.
    ears: Mapping[str, Ears]
    voices: Mapping[str, tuple[Weights, ...]]
    buckets: Mapping[str, safewords.Buckets]
    templates: Mapping[str | None, Templates] = field(default_factory=dict)  # by speaker

    def matcher(self, speaker: str, language: str) -> Matcher:
        return _matcher(self, speaker if speaker in self.keywords else None, language)


@functools.lru_cache(maxsize=4)
def _matcher(brief: Brief, speaker: str | None, language: str) -> Matcher:
    keywords = brief.keywords.get(speaker, ())
    if speaker is None:
        return Matcher(keywords, language)
    return _matcher(brief, None, language).including(keywords)  # shares the common list's index


def substitute(
    utterance: Utterance,
    speaker: str,
    brief: Brief,
    disguise: Callable[[Utterance], Waveform],
    generator: np.random.Generator,
) -> tuple[Waveform, Changes]:
    """Raises ClipError if a keyword cannot be placed, or can be heard after every try."""
    language, kind = utterance.language, brief.settings.replacement
    clip = Recording(utterance.samples, utterance.text, language, brief.ears[language])
    matcher, templates = prepare_search(clip, speaker, brief)
    hits = spot(clip, matcher, templates)
    for margin in _MARGINS:
        hits = merged(hits)
        changes, spans = _reword(clip, hits, matcher, brief, generator), _spans(hits, clip)
        spliced = _spliced(clip, spans, changes, brief, generator)
        text = changes.text if clip.transcript else utterance.text
        centers_s = tuple((start + stop) / 2 / SAMPLE_RATE for start, stop in spans)
        tone_times_s = centers_s if kind == "tone" else ()
        treated = disguise(
            replace(utterance, samples=spliced, text=text, tone_times_s=tone_times_s)
        )
        if kind != "safeword" and len(treated) == len(spliced):
            treated = splicing.fill(treated, spans, kind)
        result = Recording(treated, None, language, clip.ears)
        if clip.ears.recogniser:
            left = listen_again(clip, result, matcher)
        else:  # nothing tells which hit it is a remnant of
            left = hits if spot(result, matcher, templates) else []
        if not left and not matcher.find(changes.text):
            return treated, changes
        hits = hits + [replace(h, start=h.start - margin, end=h.end + margin) for h in left]
    raise ClipError("a keyword could still be heard")


def prepare_search(clip: Recording, speaker: str, brief: Brief) -> tuple[Matcher, Templates]:
    """Return the keywords and the DTW templates that apply to `clip`."""
    matcher = _with_unlisted(brief.matcher(speaker, clip.language), clip, brief.settings.redact)
    entries = [*brief.templates.get(None, {}).items(), *brief.templates.get(speaker, {}).items()]
    return matcher, dict({keyword.keys: (keyword, frames) for keyword, frames in entries}.values())


def _spliced(
    clip: Recording,
    spans: splicing.Spans,
    changes: Changes,
    brief: Brief,
    generator: np.random.Generator,
) -> Waveform:
    if brief.settings.replacement == "safeword":
        tts = load_tts_model(brief.voices[clip.language], clip.language)
        return splicing.speak_over(clip.samples, spans, changes.replacements, tts, generator)
    if len(clip.samples) - sum(stop - start for start, stop in spans) < MIN_SECONDS * SAMPLE_RATE:
        raise ClipError("it holds nothing but keywords")
    return splicing.fill(clip.samples, spans, "silence")


def _with_unlisted(matcher: Matcher, clip: Recording, kinds: Sequence[str]) -> Matcher:
    if not kinds:
        return matcher
    classes = [KINDS[kind] for kind in kinds]
    found = unlisted(classes, clip.transcript, clip.heard, clip.language, clip.ears.tagger)
    return matcher.including(found) if found else matcher


def _reword(
    clip: Recording,
    hits: Sequence[Hit],
    matcher: Matcher,
    brief: Brief,
    generator: np.random.Generator,
) -> Changes:
    changes, originals, said = [], [], {word.key for word in clip.words}
    for hit in hits:
        start, stop = clip.get_text_span(hit.words)
        original, new = clip.text[start:stop] if hit.as_written else hit.keyword.text, GAP
        if brief.settings.replacement == "safeword":
            before, buckets = clip.text[:start], brief.buckets[clip.language]
            word_class = hit.keyword.word_class or guess_class(original, before, clip.language)
            new = safewords.draw(buckets, word_class, said, matcher, generator)
            said.update(keys_of(new))
            opens_sentence = before.rstrip()[-1:] in ".?!"
            new = in_style(new, original if opens_sentence else "", clip.text)
        changes.append((start, stop, new))
        originals.append(original)
    text, places = rewrite(clip.text, changes)
    return Changes(
        text=text,
        places=[place.start for place in places],
        replacements=[new for *_, new in changes],
        originals=originals,
        starts_s=[max(0.0, float(hit.start)) for hit in hits],
        ends_s=[float(hit.end) for hit in hits],
    )


def _spans(hits: Sequence[Hit], clip: Recording) -> splicing.Spans:
    """They cover every hit, even where the hits' times are not in the order of their words."""
    spans, done, length = [], 0, len(clip.samples)
    for place, hit in enumerate(hits):
        earliest = min(later.start for later in hits[place:])
        start = min(length, max(done, int(earliest * SAMPLE_RATE)))
        done = min(length, max(start, int(hit.end * SAMPLE_RATE)))
        spans.append((start, done))
    return spans
