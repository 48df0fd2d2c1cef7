"""Where in a clip its keywords are, by every means that there is."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxveil.annotations import MASK_WORD
from voxveil.audio import SAMPLE_RATE
from voxveil.errors import ClipError
from voxveil.keywords import dtw
from voxveil.keywords.counterparts import Counterparts
from voxveil.keywords.matching import Keyword, Match, Matcher
from voxveil.keywords.recording import Recording, Timing
from voxveil.keywords.words import holds_a_name, keys_of

Templates = Mapping[Keyword, dtw.Frames]

_SURE_FIT = 0.9
_NEIGHBOURS = 2  # on each side, whose fit shows whether a word is in its place
_SHORTEST_WORD = 0.12
_MIN_EXPLAINED_FRACTION = 0.6
_MAX_MASK_EXCESS_S = 1.5  # a tag that spans more audio than this beyond a keyword is not its mask
_MASK_MARGIN_S = 0.04  # the edges of a masked word rest on a recognized text, and are less exact


@dataclass(frozen=True)
class Hit:
    words: range  # of the recording's text; none if the text lacks it
    start: float
    end: float
    keyword: Keyword
    as_written: bool = True  # if not, the keyword is a better guess than the text at what was said


def spot(clip: Recording, matcher: Matcher, templates: Templates) -> list[Hit]:
    """Return the keywords of the text, and those that are audible whatever the text says."""
    matches = matcher.find(clip.text)
    if not clip.ears.recogniser:
        return _paired(matches, list(_by_samples(clip, templates)))
    hits = place(clip, matches)
    if not clip.transcript:
        return hits + _search_audio(clip, hits, matcher, templates)
    # A transcript can mask, omit or misspell a keyword, so the audio is searched without it.
    untranscribed = clip.untranscribed
    recognised = [
        _timed(_find_timing(untranscribed, span) or next(untranscribed.timings()), span, keyword)
        for span, keyword in matcher.find(untranscribed.text)
    ]
    additional_hits = []
    word_alignment = Counterparts(keys_of(untranscribed.text), [word.key for word in clip.words])
    for audible in (*recognised, *_search_audio(untranscribed, recognised, matcher, templates)):
        if audible.words and _is_mask(span := word_alignment.of(audible.words), audible, clip):
            additional_hits.append(replace(_widen_masked(audible), words=span, as_written=False))
            continue
        # Without its margins, or it would take in short neighbouring words.
        margin = min(next(untranscribed.timings()).doubt, (audible.end - audible.start) / 4)
        guess = _among_words(clip, audible.start + margin, audible.end - margin, audible.keyword)
        guess = replace(
            guess, start=min(guess.start, audible.start), end=max(guess.end, audible.end)
        )
        is_name = holds_a_name(untranscribed.text, untranscribed.words, audible.words)
        if not _is_overruled(guess, hits, clip, is_name):
            additional_hits.append(replace(guess, as_written=_is_transcribed(guess, clip)))
    hits += additional_hits
    return hits + list(_find_unidentified_masks(clip, hits))


def _widen_masked(hit: Hit) -> Hit:
    return replace(hit, start=hit.start - _MASK_MARGIN_S, end=hit.end + _MASK_MARGIN_S)


def _find_unidentified_masks(clip: Recording, hits: Sequence[Hit]) -> Iterator[Hit]:
    """Yield the speech under each mask that no hit covers: it may be a misrecognized keyword."""
    untranscribed = clip.untranscribed
    alignment = Counterparts([word.key for word in clip.words], keys_of(untranscribed.text))
    for start, stop in sorted(set(clip.tags.values())):
        indices = [index for index, offsets in clip.tags.items() if offsets == (start, stop)]
        span, tag = range(min(indices), max(indices) + 1), clip.text[start:stop]
        if not MASK_WORD.search(tag) or any({*span} & {*hit.words} for hit in hits):
            continue
        if recognized := alignment.of(span):
            hit = _timed(next(untranscribed.timings()), recognized, Keyword(tag))
            yield replace(_widen_masked(hit), words=span)


def _search_audio(
    clip: Recording, hits: Sequence[Hit], matcher: Matcher, templates: Templates
) -> list[Hit]:
    """Return near misses and acoustic matches beyond `hits`, in a `clip` with no transcript."""
    sounds = list(_by_samples(clip, templates))
    for keywords, phrases in matcher.get_spoken_phrases():
        candidates = (keywords[index] for index in clip.find_candidate_phrases(phrases))
        sounds += [(*times, k) for k in candidates for times in clip.search(k.keys)]
    guesses = [_timed(next(clip.timings()), *match) for match in matcher.find_near(clip.text)]
    guesses += [_among_words(clip, *sound) for sound in sounds]
    return [
        replace(guess, as_written=False)
        for guess in guesses
        if not _is_overruled(guess, hits, clip, holds_a_name(clip.text, clip.words, guess.words))
    ]


def _is_mask(span: range, audible: Hit, clip: Recording) -> bool:
    """Return whether the words `span` are only tags, and stand for little more than `audible`.

    Word times cannot identify a mask: forced alignment stretches its neighbours over its audio.
    """
    if not span or any(index not in clip.tags for index in span):
        return False
    times = next(clip.timings()).times
    duration = times[span[-1], 1] - times[span[0], 0]
    return bool(duration - (audible.end - audible.start) < _MAX_MASK_EXCESS_S)


def _is_transcribed(hit: Hit, clip: Recording) -> bool:
    return bool(clip.transcript) and any(index not in clip.tags for index in hit.words)


def listen_again(clip: Recording, treated: Recording, matcher: Matcher) -> list[Hit]:
    """Where in the clip each keyword is that can be heard in its treated form."""
    if not (matches := matcher.find(treated.text)):
        return []
    own = Counterparts(keys_of(treated.text), [word.key for word in clip.words])
    timing = next(clip.timings())
    hits = [_timed(timing, own.of(span), keyword, len(clip.samples)) for span, keyword in matches]
    return [replace(hit, as_written=_is_transcribed(hit, clip)) for hit in hits]


def place(clip: Recording, matches: Sequence[Match]) -> list[Hit]:
    """Each by the first model to which the words round it fit the speech."""
    hits = []
    for span, keyword in matches:
        if not (timing := _find_timing(clip, span)):
            raise ClipError("a keyword could not be placed in its audio")
        hits.append(_timed(timing, span, keyword))
    return hits


def _find_timing(clip: Recording, span: range) -> Timing | None:
    """Return the first timing under which the spoken words around `span` fit the audio."""
    context = range(max(0, span.start - _NEIGHBOURS), min(len(clip.words), span.stop + _NEIGHBOURS))
    spoken = [index for index in context if index not in clip.tags]
    fitting = (t for t in clip.timings() if not spoken or t.times[spoken, 2].mean() >= t.least_fit)
    return next(fitting, None)


def merged(hits: Sequence[Hit]) -> list[Hit]:
    """In order, with hits on the same words or the same sound as one."""
    result: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: (hit.words.start, hit.start)):
        last = result[-1] if result else None
        if last and (hit.words.start < last.words.stop or _shares_sound(last, hit)):
            chief = max(last, hit, key=lambda h: (h.as_written, len(h.words)))
            words = range(last.words.start, max(last.words.stop, hit.words.stop))
            start, end = min(last.start, hit.start), max(last.end, hit.end)
            result[-1] = replace(chief, words=words, start=start, end=end)
        else:
            result.append(hit)
    return result


def _shares_sound(first: Hit, second: Hit) -> bool:
    shared = min(first.end, second.end) - max(first.start, second.start)
    return shared > min(first.end - first.start, second.end - second.start) / 2


def _by_samples(clip: Recording, templates: Templates) -> Iterator[tuple[float, float, Keyword]]:
    if templates:
        speech = dtw.features(clip.samples)
        threshold = dtw.STRICT_THRESHOLD if clip.ears.recogniser else dtw.THRESHOLD
        for keyword, template in templates.items():
            for start, end, _ in dtw.spot(template, speech, threshold):
                yield start, end, keyword


def _paired(matches: Sequence[Match], sounds: Sequence[tuple[float, float, Keyword]]) -> list[Hit]:
    """With no model for word times, the n-th sound of a keyword is its n-th place in the text."""
    places = {
        keys: [span for span, keyword in matches if keyword.keys == keys]
        for keys in {keyword.keys for _, keyword in matches}
    }
    counts = Counter(keyword.keys for *_, keyword in sounds)
    if any(counts[keys] != len(spans) for keys, spans in places.items()):
        raise ClipError("a keyword could not be placed in its audio")
    hits, reached = [], 0
    for start, end, keyword in sorted(sounds, key=lambda sound: sound[0]):
        words = places[keyword.keys].pop(0) if keyword.keys in places else range(reached, reached)
        hits.append(Hit(words, start, end, keyword, as_written=bool(words)))
        reached = words.stop
    return hits


def _timed(timing: Timing, words: range, keyword: Keyword, samples: int = 0) -> Hit:
    times = timing.times
    if words:
        start, end = times[words[0], 0], times[words[-1], 1]
    else:
        start = times[words.start - 1, 1] if words.start else 0
        end = times[words.start, 0] if words.start < len(times) else samples / SAMPLE_RATE
        if end - start < _SHORTEST_WORD and len(times):  # it was taken for part of a neighbour
            neighbours = range(max(0, words.start - 1), min(len(times), words.start + 1))
            return _timed(timing, neighbours, keyword)
    return Hit(words, start - timing.doubt, end + timing.doubt, keyword)


def _among_words(clip: Recording, start: float, end: float, keyword: Keyword) -> Hit:
    """With the words that it mostly covers, or that mostly cover it."""
    timing = next(clip.timings())
    starts, ends = timing.times[:, 0], timing.times[:, 1]
    shared = np.minimum(ends, end) - np.maximum(starts, start)
    covered = [
        index
        for index in np.flatnonzero(shared > np.minimum(ends - starts, end - start) / 2).tolist()
        if index not in clip.tags
        or ends[index] - starts[index] - shared[index] < _MAX_MASK_EXCESS_S
    ]
    if not covered:
        place = int(np.searchsorted((starts + ends) / 2, (start + end) / 2))
        return Hit(range(place, place), start, end, keyword)
    whole = _timed(timing, range(covered[0], covered[-1] + 1), keyword)
    return replace(whole, start=min(start, whole.start), end=max(end, whole.end))


def _is_overruled(guess: Hit, hits: Sequence[Hit], clip: Recording, is_name: bool) -> bool:
    """By a certain hit that holds it, or by other words that are plainly what is spoken there.

    A name is never plain to a model, which cannot hear how it is spelt.
    """
    if any(_shares_sound(guess, hit) and {*guess.words} <= {*hit.words} for hit in hits):
        return True
    if not guess.words or is_name:
        return False
    starts, ends, fits = next(clip.timings()).times[guess.words].T
    # A short neighbour of an omitted word can fit well, and yet explains little of the guess.
    is_explained = (ends - starts).sum() > _MIN_EXPLAINED_FRACTION * (guess.end - guess.start)
    return bool(is_explained and fits.min() >= _SURE_FIT)
