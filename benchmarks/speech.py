"""Real speech in the shapes that the benchmarks need."""

import functools
import itertools

import numpy as np
import soundfile

from voxveil.audio import SAMPLE_RATE
from voxveil.audio.files import read_clip
from voxveil.corpora import open_corpus
from voxveil.methods.base import Material
from voxveil.methods.speaker import STRANGER_CLIPS, STRANGERS, load_models
from voxveil.models.selection import select_models


@functools.cache
def readers(corpora):
    """LibriSpeech's clips, as listed, by speaker."""
    clips = open_corpus(corpora / "LibriSpeech").clips
    return [list(own) for _, own in itertools.groupby(clips, lambda clip: clip.speaker_id)]


def decoded(clips):
    return [read_clip(clip.source) for clip in clips]


def write_corpus(folder, speakers, copies=1):
    """A folder for each speaker. Each copy of a clip is rotated, so no two files are alike."""
    for number, clips in enumerate(speakers):
        (folder / str(number)).mkdir(parents=True)
        for clip, samples in zip(clips, decoded(clips), strict=True):
            for copy in range(copies):
                path = folder / f"{number}/{clip.utterance_id}-{copy}.flac"
                soundfile.write(path, np.roll(samples, copy), SAMPLE_RATE)
                path.with_suffix(".txt").write_text(clip.text)
    return folder


def material(options, speaker, surrogates=None):
    """As a job would give it: 14 clips to train on and four held out, of up to ten seconds."""
    chosen, everyone = select_models(options.models), readers(options.corpora)
    weights = tuple(model.fetch() for model in chosen["surrogates"][:surrogates])
    verifiers, guide = load_models(weights, chosen["guide"][0].fetch())

    def excerpts(clips):
        return [clip[: 10 * SAMPLE_RATE] for clip in decoded(clips)]

    own, others = everyone[speaker], [c for c in everyone if c is not everyone[speaker]]
    strangers = [excerpts(clips[:STRANGER_CLIPS]) for clips in others[:STRANGERS]]
    return Material(excerpts(own[:14]), verifiers, excerpts(own[14:18]), strangers, guide)
