"""What the methods that synthesize keep of a speaker, and of their word times.

    python benchmarks/studies/synthesis.py linking CORPUS --models FILE [--clips 8]
    python benchmarks/studies/synthesis.py rhythm OUT [--clips 8]
    python benchmarks/studies/synthesis.py onsets OUT [--clips 8]
    python benchmarks/studies/synthesis.py subtraction OUT

`linking` renders a corpus in one fixed voice, by `resynthesis` and by `respeak` (the words-only
control), and gives a trained attacker's EER for each ASV model. `rhythm` gives the EER of an
attacker who has only the durations of a release's clips, and of its originals. `onsets` compares a
release's word onsets with the originals'; the times are model-labelled. `subtraction` is a control
for that attack: it deals staged clips at random into groups of two and three, which so share no
speaker, and gives the trained attacker's EER on those groups before and after the attack.
"""

import argparse
import functools
import itertools
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch

from voxveil.attacks.case import Case
from voxveil.attacks.subtraction import subtract
from voxveil.audio import SAMPLE_RATE
from voxveil.audio.files import read_clip
from voxveil.audio.levels import middle
from voxveil.audit.scoring import Scorer
from voxveil.audit.statistics import equal_error_rate
from voxveil.corpora import open_corpus
from voxveil.errors import ClipError
from voxveil.methods import respeak, resynthesis
from voxveil.methods.base import Equipment, Utterance
from voxveil.methods.synthesis.analysis import analyze_speech
from voxveil.models.model import resident
from voxveil.models.registry import PUBLISHED
from voxveil.models.selection import select_models
from voxveil.models.tts import load_tts_model
from voxveil.pipelines.audit_steps import VERIFIED_SECONDS
from voxveil.schemas.tables import LEDGER, MANIFEST, STAGED


@functools.cache
def fetch_models(voice, aligner):
    encoder, voice, aligner = (PUBLISHED[n].fetch() for n in ("whisper-small", voice, aligner))
    return Equipment(encoder, (voice,), aligner=aligner)


@functools.cache
def fetch_asv_models(models_file):
    selection = select_models(models_file)
    return [model.fetch() for model in selection["judges"] + selection["surrogates"]]


def select_clips(clips, count):
    """Return the first `count` clips of each speaker, in speaker order."""
    by_speaker = defaultdict(list)
    for clip in clips:
        by_speaker[clip.speaker_id].append(clip)
    return [clip for speaker_id in sorted(by_speaker) for clip in by_speaker[speaker_id][:count]]


def map_clips(function, clips):
    """Return the speaker ids of the clips that `function` does not drop, and its results."""
    with ProcessPoolExecutor(initializer=torch.set_num_threads, initargs=(1,)) as pool:
        results = list(pool.map(functools.partial(call_unless_dropped, function), clips))
    kept = [
        (clip.speaker_id, result)
        for clip, result in zip(clips, results, strict=True)
        if result is not None
    ]
    print(f"{len(kept)} of {len(clips)} clips")
    return zip(*kept, strict=True)


def call_unless_dropped(function, clip):
    try:
        return function(clip)
    except ClipError:
        return None


def embed_clip(asv, samples):
    return resident(asv).embed(middle(samples, VERIFIED_SECONDS)).numpy()


def compute_trained_eer(vectors, speaker_ids):
    """Return the EER of the audit's trained attacker: one clip against a speaker's other clips."""
    speakers = np.unique(speaker_ids, return_inverse=True)[1]
    scores = Scorer((vectors, speakers)).against_voices(vectors, speakers, vectors, speakers)
    return equal_error_rate(scores, speakers)


def format_estimate(estimate):
    return f"{estimate.value:.1%} ({estimate.lower:.0%} to {estimate.upper:.0%})"


def embed_renderings(models_file, clip):
    models = fetch_models("piper-ljspeech", "whisper-tiny")
    utterance = Utterance(read_clip(clip.source), "en", clip.text)
    transforms = {
        "resynthesis": resynthesis.load_transform(resynthesis.ResynthesisSettings(), models),
        "words only": respeak.load(respeak.RespeakSettings(), models),
    }
    generator = np.random.default_rng(list(clip.utterance_id.encode()))
    return {
        (name, asv.name): embed_clip(asv, speech)
        for name, transform in transforms.items()
        for speech in [transform(utterance, generator)]
        for asv in fetch_asv_models(models_file)
    }


def report_linking(options):
    clips = select_clips(open_corpus(options.path).clips, options.clips)
    speaker_ids, embeddings = map_clips(functools.partial(embed_renderings, options.models), clips)
    for key in embeddings[0]:
        vectors = np.stack([row[key] for row in embeddings])
        print(f"{', '.join(key)}: {format_estimate(compute_trained_eer(vectors, speaker_ids))}")


@functools.cache
def predict_word_seconds(text):
    tts = load_tts_model(fetch_models("piper-ljspeech", "whisper-tiny").voices, "en")
    phonemes = list(itertools.chain(*tts.phonemize_text(text)))
    prior = tts.encode_phonemes(phonemes, tts.stock_voices[0])
    return tts.round_frames(prior.frames)[2:-2].sum() / prior.frame_rate


def extract_rhythm(path, text):
    """Return the tempo, the spread and slope of word-duration ratios, three statistics of the
    pauses, and the silence at each end."""
    samples, models = read_clip(path), fetch_models("piper-ljspeech", "whisper-tiny")
    words = analyze_speech(samples, text, "en", models).words
    seconds = np.array([word.end_s - word.start_s for word in words])
    expected = np.array([predict_word_seconds(word.text.strip()) for word in words])
    ratios = np.log(seconds / expected)
    pauses = np.array([word.pause_s for word in words[:-1] if word.pause_s > 0.07])
    spoken_s = words[-1].end_s - words[0].start_s
    return [
        np.log(seconds.sum() / expected.sum()),
        ratios.std(),
        np.polyfit(np.log(expected), ratios, 1)[0] if len(set(expected)) > 1 else 0,
        len(pauses) / len(words),
        pauses.mean() if len(pauses) else 0,
        pauses.sum() / spoken_s,
        words[0].start_s,
        len(samples) / SAMPLE_RATE - words[-1].end_s,
    ]


def list_released_clips(options):
    ledger = LEDGER.read(Path(f"{options.path}.work/ledger"), "benchmark")
    return select_clips((entry for entry in ledger if entry.released_text), options.clips)


def extract_both_rhythms(directory, entry):
    paths = entry.source_path, directory / entry.released_path
    return [extract_rhythm(path, entry.released_text) for path in paths]


def report_rhythm(options):
    function = functools.partial(extract_both_rhythms, options.path)
    speaker_ids, features = map_clips(function, list_released_clips(options))
    for name, vectors in zip(("original", "released"), np.swapaxes(features, 0, 1), strict=True):
        standardized = (vectors - vectors.mean(axis=0)) / (vectors.std(axis=0) + 1e-9)
        print(f"{name}: {format_estimate(compute_trained_eer(standardized, speaker_ids))}")


def measure_onset_errors(directory, language, entry):
    models = fetch_models("kokoro", "wav2vec2-letters" if language == "en" else "whisper-small")
    original, released = (
        [
            w.start_s
            for w in analyze_speech(read_clip(p), entry.released_text, language, models).words
        ]
        for p in (entry.source_path, directory / entry.released_path)
    )
    return np.subtract(released, original)


def report_onsets(options):
    language = MANIFEST.read(Path(f"{options.path}.work/manifest"), "benchmark")[0].language
    function = functools.partial(measure_onset_errors, options.path, language)
    _, errors = map_clips(function, list_released_clips(options))
    errors = np.abs(np.concatenate(errors)).round(3)
    print(f"{np.mean(errors <= 0.1):.1%} of {len(errors)} word onsets lie within 100 ms")


def report_subtraction(options):
    work = Path(f"{options.path}.work")
    paths = [row.staged_path for row in STAGED.read(work / "staged", "benchmark") if row.sha256]
    clips, asv = [read_clip(work / path) for path in paths], PUBLISHED["whisper-stats"].fetch()
    sizes, results = [3] * 4 + [2] * 16, defaultdict(list)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(len(clips))[: len(labels)]
        groups = [[clips[i] for i in group] for group in np.split(order, np.cumsum(sizes)[:-1])]
        attacked = [subtract(Case(group, [], [], None, [])) for group in groups]
        for name, batches in (("before", groups), ("after", attacked)):
            vectors = np.stack([embed_clip(asv, clip) for clip in itertools.chain(*batches)])
            results[name].append(compute_trained_eer(vectors, labels).value)
    for name, values in results.items():
        print(f"{name}: {np.mean(values):.1%} ({min(values):.0%} to {max(values):.0%} in 5 deals)")


if __name__ == "__main__":
    studies = {
        "linking": report_linking,
        "rhythm": report_rhythm,
        "onsets": report_onsets,
        "subtraction": report_subtraction,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("path", type=Path)
    parser.add_argument("--models", default="compact")
    parser.add_argument("--clips", type=int, default=8, help="of each speaker")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
