"""Templates for the DTW spotter, from the user's recordings and from transcribed clips."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from voxveil.audio import SAMPLE_RATE
from voxveil.audio.files import read_clip
from voxveil.errors import ClipError, InputError
from voxveil.keywords import dtw
from voxveil.keywords.matching import Keyword
from voxveil.keywords.spotting import Templates
from voxveil.keywords.substitution import VERSION, Brief
from voxveil.pipelines.keyword_steps import CUT_SAMPLES
from voxveil.schemas.tables import Clip
from voxveil.workflow.asking import ask
from voxveil.workflow.job import Job

Sample = tuple[str | None, Keyword, dtw.Frames]  # whom it serves; None is everyone

MOST_SAMPLE_SECONDS = 10
_CLIPS_PER_TEMPLATE = 8


def read_given(keywords: Sequence[Keyword], all_needed: bool) -> list[Sample]:
    """Messages name no file, since a file may be named after its keyword."""
    samples: list[Sample] = []
    for keyword in keywords:
        if not keyword.sample:
            continue
        try:
            clip = read_clip(keyword.sample)
            frames = dtw.spoken_sample(clip)
            if len(clip) > MOST_SAMPLE_SECONDS * SAMPLE_RATE or len(frames) < dtw.LEAST_FRAMES:
                raise ClipError(f"not one word or phrase in at most {MOST_SAMPLE_SECONDS} s")
        except ClipError as error:
            cause = error if keyword.sample.exists() else "the file is missing"
            raise InputError(f"The sample on line {keyword.line} is unusable: {cause}.") from None
        samples.append((keyword.speaker_id, keyword, frames))
    spoken = {(speaker, keyword.keys) for speaker, keyword, _ in samples}
    for keyword in keywords:
        if all_needed and spoken.isdisjoint(
            {(None, keyword.keys), (keyword.speaker_id, keyword.keys)}
        ):
            raise InputError(
                "--spotter dtw needs a recording of every keyword, and line "
                f"{keyword.line} has none. Name one in the column `sample`."
            )
    return samples


def templates(
    job: Job, clips: Sequence[Clip], brief: Brief, given: Sequence[Sample]
) -> dict[str | None, Templates]:
    """By speaker. A speaker's own template of a keyword takes the place of everyone's."""
    samples: dict[tuple[str | None, tuple[str, ...]], list[Sample]] = defaultdict(list)
    for sample in (*given, *_aligned(job, clips, brief)):
        samples[sample[0], sample[1].keys].append(sample)
    evolved: dict[str | None, dict[Keyword, dtw.Frames]] = defaultdict(dict)
    for (speaker, _), own in samples.items():
        evolved[speaker][own[0][1]] = dtw.evolve([frames for *_, frames in own])
    return dict(evolved)


def _aligned(job: Job, clips: Sequence[Clip], brief: Brief) -> Iterator[Sample]:
    """Only clips that lack a transcript need these."""
    needy = {clip.speaker_id for clip in clips if not clip.text}
    if not needy or brief.settings.spotter == "dtw":
        return

    def served(clip: Clip, keyword: Keyword) -> list[str | None]:
        own: list[str | None] = [clip.speaker_id] if clip.speaker_id in needy else []
        return own if keyword.speaker_id else [*own, None]

    chosen = []
    counts: Counter[tuple[str | None, Keyword]] = Counter()
    for clip in clips:
        found = {
            k.text: k
            for _, k in brief.matcher(clip.speaker_id, clip.language).find(clip.text or "")
        }
        uses = [(whom, keyword) for keyword in found.values() for whom in served(clip, keyword)]
        if any(counts[use] < _CLIPS_PER_TEMPLATE for use in uses):
            counts.update(uses)
            chosen.append((clip, found))
    questions = [(c.source, c.speaker_id, c.language, c.text) for c, _ in chosen]
    versions = [
        (VERSION, c.sha256, sorted(found), repr(brief.ears[c.language])) for c, found in chosen
    ]
    answers = ask(job, CUT_SAMPLES.given(brief=brief), questions, 2, versions)
    for (clip, found), answer in zip(chosen, answers, strict=True):
        features = np.array(answer.features, np.float32).reshape(-1, dtw.FEATURES)
        cuts = np.split(features, np.cumsum(answer.frames, dtype=int))
        for text, frames in zip(answer.keywords, cuts, strict=False):
            if len(frames) >= dtw.LEAST_FRAMES:
                yield from ((whom, found[text], frames) for whom in served(clip, found[text]))
