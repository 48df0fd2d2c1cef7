"""Whether a clip that an earlier keyword search passed still holds a keyword."""

from collections.abc import Sequence

from voxveil.keywords.recording import Recording
from voxveil.keywords.spotting import Hit, spot
from voxveil.keywords.substitution import Brief, prepare_search

_MAX_UNCOVERED_S = 0.25  # two searches time one word slightly differently


def has_keyword_leak(
    original: Recording,
    published: Recording,
    redacted_text: str,
    replaced_spans: Sequence[tuple[float, float]],
    speaker_id: str,
    brief: Brief,
) -> bool:
    """Return whether a keyword is in `redacted_text`, in `published`, or was left in `original`.

    `replaced_spans` are in seconds of the original audio. Raise ClipError as `spot` does.
    """
    matcher, templates = prepare_search(original, speaker_id, brief)
    if matcher.find(redacted_text) or matcher.find(published.text):
        return True
    return not all(_is_covered(hit, replaced_spans) for hit in spot(original, matcher, templates))


def _is_covered(hit: Hit, spans: Sequence[tuple[float, float]]) -> bool:
    duration = hit.end - hit.start
    covered = sum(max(0, min(hit.end, end) - max(hit.start, start)) for start, end in spans)
    return duration - covered <= min(duration / 2, _MAX_UNCOVERED_S)
