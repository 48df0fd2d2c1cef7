"""The methods that speak a clip again: their voices, rhythm, word times and coverage."""

import functools
import itertools
import json

import numpy as np
import pytest
import soundfile
from builders import RATE, audio, buzz, rows, write_text
from hypothesis import given
from hypothesis import strategies as st

import voxveil
from voxveil.annotations import strip_annotation_tags
from voxveil.audio.files import read_clip
from voxveil.audio.pitch import track_pitch
from voxveil.audio.psola import scale_pitch
from voxveil.audit.transcripts import word_errors
from voxveil.corpora import open_corpus
from voxveil.errors import ClipError, ModelError
from voxveil.keywords.splicing import speak_over
from voxveil.methods import SANITIZERS, get_clip_method, respeak
from voxveil.methods.base import Equipment, Utterance
from voxveil.methods.synthesis import coverage
from voxveil.methods.synthesis.analysis import analyze_speech
from voxveil.methods.synthesis.rendering import load_renderer
from voxveil.methods.synthesis.transcript import join_words, locate_groups, split_words
from voxveil.models.model import Model, resident
from voxveil.models.registry import PUBLISHED
from voxveil.models.tts import load_tts_model
from voxveil.models.tts.base import VoiceDraw, round_cumulatively
from voxveil.models.tts.kokoro_files import LANGUAGES, read_voice_file
from voxveil.models.vad import detect_speech, find_runs
from voxveil.settings import Settings
from voxveil.workflow.synthesis_models import fetch_synthesis_models

FIRST, SECOND = "The children were playing in the garden", "until their mother called them home."
TEXT = f"{FIRST} {SECOND}"
FAST_OPTIONS = {"skip_audit": True, "workers": 1}


@functools.cache
def fetch_model(name):
    return PUBLISHED[name].fetch()


def build_models(*voices, aligner="whisper-tiny"):
    checkpoints = tuple(map(fetch_model, voices or ("piper-ljspeech", "piper-john")))
    return Equipment(fetch_model("whisper-base"), checkpoints, aligner=fetch_model(aligner))


@functools.cache
def make_speech(text):
    return fetch_model("piper-john").load_voice().speak(text)


def make_clip(pause_s=0.6):
    return np.concatenate(
        [make_speech(FIRST), np.zeros(int(pause_s * RATE), "f"), make_speech(SECOND)]
    )


def render_clip(samples, text=TEXT, keep_timing=False, **options):
    renderer = load_renderer(build_models(), use_transcripts=True, keep_timing=keep_timing)
    return renderer(Utterance(samples, text=text, **options), np.random.default_rng(0))


def transcribe_audio(samples, language="en"):
    return resident(fetch_model("whisper-base")).transcribe(samples, language)


def compute_error_rate(samples, text=TEXT, language="en"):
    error_count, word_count = word_errors(text, transcribe_audio(samples, language), language)
    return error_count / word_count


def list_silence_seconds(samples):
    return [(stop - start) / RATE for start, stop in find_runs(samples == 0) if stop - start > 800]


def measure_pitch(samples):
    pitch = track_pitch(samples)
    return np.median(pitch[pitch > 0])


def draw_voice(seed, avoided_pitch_hz=None):
    return VoiceDraw.from_generator(np.random.default_rng(seed), avoided_pitch_hz)


def test_resynthesis_keeps_the_phrase_breaks_but_not_their_lengths():
    short, long = (render_clip(np.pad(make_clip(s), int(s * RATE))) for s in (0.5, 2))
    assert len(short) == pytest.approx(len(long), abs=RATE / 20)
    assert list_silence_seconds(long) == pytest.approx([0.2, 0.2, 0.2], abs=0.02)
    assert compute_error_rate(long) == 0


def test_the_intonation_follows_the_speakers():
    clip = make_clip()
    pitch = track_pitch(clip)
    slopes = []
    for direction in (1, -1):
        ramp = 2 ** (direction * np.linspace(-4, 4, len(pitch)) / 12)
        output = render_clip(scale_pitch(clip, pitch, ramp))
        first, second = map(measure_pitch, np.array_split(output, 2))
        slopes.append(12 * np.log2(second / first))
    assert slopes[0] - slopes[1] > 2


def test_a_loud_transient_and_a_noisy_pause_neither_hide_speech_nor_become_sound():
    generator = np.random.default_rng(0)
    speech = make_clip(pause_s=3)
    quiet = speech * 0.005 / speech.std() + generator.normal(0, 5e-4, len(speech))
    clip = np.r_[generator.uniform(-0.9, 0.9, RATE), quiet].astype(np.float32)
    output = render_clip(clip, keep_timing=True)
    pause_start = RATE + len(make_speech(FIRST))
    assert len(output) == len(clip)
    assert not output[: RATE * 3 // 4].any()
    assert not output[pause_start + RATE // 2 : pause_start + 5 * RATE // 2].any()
    assert compute_error_rate(output) < 0.1


def test_annotation_tags_are_not_spoken():
    clip, tagged = make_clip(), f"<unk> {FIRST} [LAUGHTER] {SECOND} {{breath}}"
    assert np.array_equal(render_clip(clip, tagged), render_clip(clip))
    transform = respeak.load(respeak.RespeakSettings(), build_models())
    outputs = [transform(Utterance(clip, text=t), np.random.default_rng(0)) for t in (tagged, TEXT)]
    assert np.array_equal(*outputs)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (FIRST, coverage.LOST_SPEECH),
        (
            f"{TEXT} Afterwards everybody gathered around the kitchen table.",
            coverage.INVENTED_SPEECH,
        ),
        ("Quarterly profits of six major banks fell sharply as expected last week.", "its "),
    ],
)
def test_a_clip_is_dropped_if_its_transcript_would_lose_or_invent_speech(text, reason):
    with pytest.raises(ClipError, match=reason):
        render_clip(make_clip(), text)


def test_a_tag_accounts_for_the_speech_that_it_masks():
    assert compute_error_rate(render_clip(make_clip(), f"{FIRST} [REDACTED]"), FIRST) == 0


@pytest.mark.parametrize("text", [None, TEXT])
def test_noise_is_never_turned_into_words(text):
    noise = np.random.default_rng(0).normal(0, 0.05, 3 * RATE).astype(np.float32)
    with pytest.raises(ClipError, match=coverage.NO_SPEECH):
        render_clip(noise, text)


def test_silenced_speech_is_detected():
    clip = make_clip()
    activity = detect_speech(clip)
    coverage.check_not_silenced(activity, clip)
    with pytest.raises(ClipError, match=coverage.LOST_SPEECH):
        coverage.check_not_silenced(activity, clip * (np.arange(len(clip)) > 2 * RATE))


def test_a_span_selects_its_words_and_a_tone_goes_between_phrases():
    clip, middle_s = make_clip(), len(make_speech(FIRST)) / RATE + 0.3
    assert compute_error_rate(render_clip(clip, span_s=(middle_s, 99)), SECOND) == 0
    plain, toned = render_clip(clip), render_clip(clip, tone_times_s=(middle_s,))
    start = find_runs(np.convolve(plain == 0, np.ones(800), "same") == 800)[1][1] + 400
    spectrum = np.abs(np.fft.rfft(toned[start : start + RATE // 2], RATE))
    assert (len(toned) - len(plain), spectrum.argmax()) == (0.7 * RATE, 1000)


def test_a_transcript_is_shared_out_over_a_clip_that_exceeds_whispers_window():
    words = analyze_speech(make_clip(pause_s=30), TEXT, "en", build_models()).words
    assert join_words(words) == TEXT
    assert join_words(word for word in words if word.start_s > 30) == SECOND


@pytest.mark.parametrize("voices", [("piper-ljspeech", "piper-john"), ("kokoro",)])
def test_pseudo_voices_are_varied_and_far_from_the_speaker(voices):
    tts = load_tts_model(build_models(*voices).voices, "en")
    assert len({tts.build_voice(draw_voice(seed)).pitch_hz for seed in range(30)}) == 30
    for seed, pitch_hz in enumerate(range(80, 300, 4)):
        draw = draw_voice(seed, pitch_hz)
        assert draw.compute_pitch_distance(tts.build_voice(draw).pitch_hz) >= 5


@pytest.mark.parametrize(
    ("language", "text", "safeword"),
    [
        ("fr", "Les enfants jouent dans le jardin.", "la table"),
        ("zh-CN", "我们今天去学校。", "桌子"),
    ],
)
def test_kokoro_speaks_french_and_mandarin(language, text, safeword):
    models, generator = build_models("kokoro", aligner="whisper-base"), np.random.default_rng(0)
    source = respeak.load(respeak.RespeakSettings(), models)(
        Utterance(buzz(), language, text), generator
    )
    renderer = load_renderer(models, use_transcripts=True, keep_timing=False)
    output = renderer(Utterance(source, language, text, voice=draw_voice(0, 220)), generator)
    assert compute_error_rate(output, text, language) < 0.2
    assert measure_pitch(output) < 0.75 * measure_pitch(source)
    tts = load_tts_model(models.voices, language)
    spliced = speak_over(source, [(0, 0)], [safeword], tts, generator)
    assert detect_speech(spliced[: len(spliced) - len(source)]).is_speech.sum() > 20


@pytest.mark.parametrize("language", LANGUAGES)
def test_kokoro_phonemizes_each_of_its_languages(language):
    tts = load_tts_model((fetch_model("kokoro"),), language)
    assert len(coverage.list_phonemes(tts, "1984")) > 8


def test_a_changed_kokoro_voice_is_refused(tmp_path):
    write_text(tmp_path / "voices/ff_siwis.bin", "other bytes")
    with pytest.raises(ModelError, match="wrong checksum"):
        read_voice_file(tmp_path / "onnx/model.onnx", "ff_siwis")


@pytest.mark.parametrize(
    ("method", "language", "expected"),
    [
        ("resynthesis", "en", {"piper-ljspeech", "piper-john", "whisper-tiny"}),
        ("resynthesis", "zh-CN", {"kokoro"}),
        ("conversion", "en", {"kokoro", "wav2vec2-letters"}),
    ],
)
def test_a_job_fetches_only_what_its_language_needs(monkeypatch, method, language, expected):
    fetched, fetch = set(), Model.fetch
    monkeypatch.setattr(Model, "fetch", lambda model: fetched.add(model.name) or fetch(model))
    settings = Settings.of(corpus="corpus", out="out", method=method)
    clip_method = get_clip_method(method, settings.method_settings.model_dump())
    fetch_synthesis_models(settings, clip_method, [language])
    assert fetched == {"whisper-small", *expected}


def write_corpus(directory, speaker_count, texts=(FIRST, SECOND)):
    for speaker, (index, text) in itertools.product(range(speaker_count), enumerate(texts)):
        path = write_text(directory / f"speaker{speaker}/{index}.txt", text)
        soundfile.write(path.with_suffix(".wav"), np.pad(make_speech(text), 800 + speaker), RATE)
    return directory


def write_small_models(directory):
    return write_text(directory / "models.yaml", "preset: compact\nencoder: whisper-tiny")


def test_each_clip_has_its_own_voice_unless_labels_are_kept(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", 3)
    key = write_text(tmp_path / "key", "01" * 32)
    gaps = {}
    for keep_speakers in (False, True):
        out = tmp_path / f"out-{keep_speakers}"
        options = {"models": write_small_models(tmp_path), "key": key, **FAST_OPTIONS}
        voxveil.sanitize(corpus, out, keep_speakers=keep_speakers, **options)
        pitches = [
            measure_pitch(read_clip(out / e["released_path"])) for e in rows(f"{out}.work/ledger")
        ]
        gaps[keep_speakers] = np.abs(np.diff(12 * np.log2(pitches).reshape(3, 2))).max()
    assert gaps[True] < 2.5 < gaps[False]


def test_keep_timing_has_the_stored_transform_id_and_limits():
    stored = {"use_transcripts": True, "converter_minutes": 20}
    method = get_clip_method("resynthesis", stored)
    settings = method.settings(keep_timing=True)
    assert (method.version, settings.model_dump(exclude=set(method.unhashed_settings))) == (
        1,
        stored,
    )
    assert method is get_clip_method("resynthesis", settings.model_dump())
    assert method.limits != SANITIZERS["resynthesis"].limits


def test_conversion_keeps_times_and_labels_and_stores_one_voice(tmp_path, real_corpora, ge2e):
    clips = open_corpus(real_corpora / "data_aishell").clips[:2]
    table = "".join(f"{c.source},{c.speaker_id},{c.text},zh\n" for c in clips)
    corpus = write_text(tmp_path / "corpus/clips.csv", f"path,speaker_id,text,language\n{table}")
    out, work = tmp_path / "out", tmp_path / "out.work"
    models = write_text(tmp_path / "models.yaml", "preset: compact\nencoder: whisper-base")
    options = {"method": "conversion", "models": models, **FAST_OPTIONS}
    assert voxveil.protect(corpus, out, **options).newly_trained == 1
    ledger = rows(work / "ledger")
    sources = [read_clip(entry["source_path"]) for entry in ledger]
    outputs = [read_clip(out / entry["released_path"]) for entry in ledger]
    assert list(map(len, outputs)) == list(map(len, sources))
    assert len({row["speaker_id"] for row in rows(out / "manifest.parquet")}) == 1
    assert abs(12 * np.log2(measure_pitch(outputs[0]) / measure_pitch(sources[0]))) > 4
    assert (
        ge2e.embed(outputs[0]) @ ge2e.embed(outputs[1])
        > 0.8
        > ge2e.embed(outputs[0]) @ ge2e.embed(sources[0])
    )
    original, released = (
        [
            w.start_s
            for w in analyze_speech(
                x, clips[0].text, "zh", build_models("kokoro", aligner="whisper-base")
            ).words
        ]
        for x in (sources[0], outputs[0])
    )
    assert np.mean(np.abs(np.subtract(original, released)) <= 0.1) >= 0.8
    assert json.loads((out / "release.json").read_bytes())["surrogates"] == []
    with pytest.raises(voxveil.InputError, match="only a job can apply"):
        voxveil.Protector.load(work)

    voxveil.withdraw(out, clip=[ledger[0]["utterance_id"]])
    remaining = audio(out)
    summary = voxveil.protect(corpus, out, **options)
    assert (summary.newly_trained, summary.newly_treated, audio(out)) == (0, 0, remaining)
    voxveil.withdraw(out, speaker=[clips[0].speaker_id])
    assert not list(work.rglob("*.safetensors"))


@given(st.text("ab .,[]<>中文\n", max_size=60))
def test_splitting_words_loses_no_letter_outside_a_tag(text):
    letters = filter(str.isalnum, join_words(split_words(text)))
    assert list(letters) == list(filter(str.isalnum, strip_annotation_tags(text)))


@given(st.lists(st.text("abc", max_size=5), min_size=1, max_size=8), st.text("abc", max_size=20))
def test_groups_are_located_in_order_and_exactly_in_their_concatenation(groups, other):
    starts = locate_groups(groups, other)
    assert list(starts) == sorted(starts)
    assert 0 <= starts[0] <= starts[-1] <= len(other)
    expected = [0, *itertools.accumulate(map(len, groups))][:-1]
    assert list(locate_groups(groups, "".join(groups))) == expected


@given(st.lists(st.floats(1, 9), min_size=1, max_size=50))
def test_rounded_durations_keep_every_token_and_never_drift(frames):
    rounded = round_cumulatively(np.array(frames))
    assert rounded.min() >= 1
    assert np.abs(np.cumsum(rounded) - np.cumsum(frames)).max() <= 0.5 + 1e-9


@given(st.integers(0, 100), st.floats(0.8, 1.25))
def test_psola_scales_the_pitch_and_keeps_the_length(seed, factor):
    clip = buzz(seed, seconds=0.5)
    pitch = track_pitch(clip)
    scaled = scale_pitch(clip, pitch, np.full(len(pitch), factor))
    assert len(scaled) == len(clip)
    assert measure_pitch(scaled) / measure_pitch(clip) == pytest.approx(factor, rel=0.03)
