"""What Beam's workers do about keywords."""

import functools
from dataclasses import asdict
from pathlib import Path

from voxveil.audio import Waveform
from voxveil.audio.files import read_clip
from voxveil.errors import ClipError
from voxveil.keywords import dtw
from voxveil.keywords.leak_check import has_keyword_leak
from voxveil.keywords.recording import Recording
from voxveil.keywords.spotting import place
from voxveil.keywords.substitution import SEARCH_VERSION, Brief, substitute
from voxveil.methods.base import Utterance
from voxveil.pipelines.step import Step
from voxveil.pipelines.steps import VoiceChanger, staged, untreated
from voxveil.schemas import keyword_tables as tables


def redact(
    row: tables.Redaction, work: Path, changer: VoiceChanger, brief: Brief
) -> tables.RedactedClip:
    changes = tables.UNCHANGED

    def transform(clip: Waveform) -> Waveform:
        nonlocal changes
        treated, changes = substitute(
            Utterance(clip, row.language, row.text, row.sex, voice=changer.draw_voice(row, work)),
            row.speaker_id,
            brief,
            functools.partial(changer.change, source_sha256=row.source_sha256),
            changer.key.generator("safewords", row.source_sha256),
        )
        return treated

    audio = staged(row, map(read_clip, [row.source_path]), transform, work)
    return tables.RedactedClip(**asdict(audio), **asdict(changes), search_version=SEARCH_VERSION)


def _unredacted(row: tables.Redaction, reason: str) -> tables.RedactedClip:
    fields = asdict(untreated(row, reason)) | asdict(tables.UNCHANGED)
    return tables.RedactedClip(**fields, search_version=SEARCH_VERSION)


def check_published_clip(
    request: tables.LeakCheckRequest, work: Path, brief: Brief
) -> tables.LeakCheckResult:
    language, models = request.language, brief.ears[request.language]
    try:
        has_leak = has_keyword_leak(
            Recording(read_clip(request.source_path), request.text, language, models),
            Recording(read_clip(work / request.staged_path), None, language, models),
            request.redacted_text,
            list(zip(request.starts_s, request.ends_s, strict=True)),
            request.speaker_id,
            brief,
        )
    except ClipError:  # unreadable audio or an unplaced keyword never counts as a pass
        has_leak = True
    return tables.LeakCheckResult(request.key, has_leak)


def cut_samples(request: tables.SampleRequest, work: Path, brief: Brief) -> tables.SpokenSamples:
    """The keywords of a transcript, as they are spoken."""
    language, samples = request.language, read_clip(request.source_path)
    clip = Recording(samples, request.text, language, brief.ears[language])
    try:
        hits = place(clip, brief.matcher(request.speaker_id, language).find(request.text))
    except ClipError:
        hits = []
    features = dtw.features(samples)
    cuts = [
        features[max(0, round(hit.start * dtw.FRAME_RATE)) : round(hit.end * dtw.FRAME_RATE)]
        for hit in hits
    ]
    return tables.SpokenSamples(
        request.key,
        [hit.keyword.text for hit in hits],
        list(map(len, cuts)),
        [value for cut in cuts for value in cut.ravel().tolist()],
    )


REDACT = Step(
    "transform", tables.REDACTIONS, tables.REDACTED, redact, dropped=_unredacted, prefers_gpu=True
)
CHECK_PUBLISHED = Step(
    "keywords",
    tables.LEAK_CHECK_REQUESTS,
    tables.LEAK_CHECK_RESULTS,
    check_published_clip,
    prefers_gpu=True,
)
CUT_SAMPLES = Step("samples", tables.SAMPLE_REQUESTS, tables.SPOKEN_SAMPLES, cut_samples)
