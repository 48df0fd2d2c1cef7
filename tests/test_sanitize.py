"""Sanitized releases: what their labels tell, and the methods that speak in a public voice."""

import dataclasses
import itertools

import builders
import numpy as np
import pytest
from builders import RATE, audio, buzz, cli, cli_json, contents, rows, write_text
from hypothesis import given
from hypothesis import strategies as st
from test_gates import clip as listed

import voxveil
from voxveil import InputError
from voxveil.audio.encoding import encode
from voxveil.audio.files import read_clip
from voxveil.audio.pauses import cut_at_pauses
from voxveil.audit.transcripts import word_errors
from voxveil.errors import ClipError
from voxveil.methods import respeak
from voxveil.methods.base import Equipment, Utterance
from voxveil.methods.resynthesis.hearing import tune
from voxveil.models.monotonic_alignment import find_monotonic_path
from voxveil.models.registry import PUBLISHED
from voxveil.release.unlinking import find_linkable_clips, unlinked

QUICK = {"method": "mcadams", "skip_audit": True, "workers": 1}
SENTENCE = "The children were playing in the garden after school."


@pytest.mark.parametrize(
    ("splits", "released"),
    [
        ("train train test", "train train train"),
        (
            "train,validated dev,validated dev,validated",
            "dev,validated dev,validated dev,validated",
        ),
        ("train train invalidated", "train train invalidated"),
        ("train train test test", "train train test test"),
    ],
)
def test_splits_that_are_one_speakers_join_a_crowd(splits, released):
    clips = [
        dataclasses.replace(listed(speaker, number), splits=own.split(","))
        for speaker, own in enumerate(splits.split())
        for number in range(2)
    ]
    assert [",".join(clip.splits) for clip in [*unlinked(clips)][::2]] == released.split()


@pytest.mark.parametrize(
    ("unchecked_speakers", "expected"),
    [("aaa", ["a-1", "a-2"]), ("aaabc", ["a-2"]), ("aabb", []), ("a", []), ("", [])],
)
def test_no_speaker_keeps_most_of_the_unchecked_clips(unchecked_speakers, expected):
    clips = [
        dataclasses.replace(listed(speaker, index), splits=["invalidated"])
        for index, speaker in enumerate(unchecked_speakers)
    ]
    checked = dataclasses.replace(listed("z"), splits=["validated"])
    assert find_linkable_clips([*clips, checked]) == expected


def test_no_suffix_tells_speakers_apart_and_no_clip_ships_unchanged(tmp_path):
    corpus, out = builders.folders(tmp_path / "corpus", ["ann"], 2), tmp_path / "out"
    builders.write_clip(corpus / "bob/one.flac", seed=7)
    unwarped = QUICK | {"method": "voicemask", "warp": "bilinear", "alpha": 0}
    with pytest.raises(voxveil.VoxveilError, match="came through unchanged"):
        voxveil.sanitize(corpus, out, **unwarped)
    voxveil.sanitize(corpus, out, **QUICK)
    assert {(name[-5:], data[:4]) for name, data in audio(out).items()} == {(".flac", b"fLaC")}

    with (corpus / "ann/take0.wav").open("ab") as file:
        file.write(b"tag!")
    with pytest.raises(InputError, match="1 published clips"):
        voxveil.sanitize(corpus, out, **QUICK)


def test_clips_keep_their_bytes_and_labels_come_only_on_request(tmp_path):
    corpus, out = builders.folders(tmp_path / "corpus"), tmp_path / "out"
    flags = ["--method=VoiceMask", "--segment-seconds=1", "--skip-audit", "--workers=1"]
    assert cli_json("sanitize", corpus, out, *flags)["released"] == 6
    before, options = audio(out), QUICK | {"method": "voicemask", "segment_seconds": 1}
    builders.write_clip(corpus / "ann/new.wav", seed=9)
    assert voxveil.sanitize(corpus, out, **options).newly_treated == 1
    assert before.items() <= audio(out).items()

    with pytest.raises(InputError, match="--replace"):
        voxveil.sanitize(corpus, out, keep_speakers=True, **options)
    voxveil.sanitize(corpus, out, keep_speakers=True, replace=True, **options)
    assert len({name.partition("/")[0] for name in audio(out)}) == 2
    assert not set(before.values()) & set(audio(out).values())


@pytest.mark.parametrize("method", ["resynthesis", "respeak"])
def test_a_language_with_no_voice_is_refused_before_any_work(tmp_path, method):
    corpus = builders.folders(tmp_path / "corpus")
    run = cli("sanitize", corpus, tmp_path / "out", "--method", method, "--language=de")
    assert run.returncode == 2
    assert "no voice for the language de" in run.stderr
    assert "voicemask or mcadams" in run.stderr
    assert not list(tmp_path.glob("out*"))


@pytest.fixture(scope="module")
def recogniser():
    return PUBLISHED["whisper-tiny"].fetch().load()


def errors(recogniser, clip):
    wrong, words = word_errors(SENTENCE, recogniser.transcribe(clip, "en"), "en")
    return wrong / words


def test_respeak_keeps_the_words_and_nothing_of_the_recording(recogniser):
    equipment = Equipment(PUBLISHED["whisper-tiny"].fetch(), (PUBLISHED["piper-ljspeech"].fetch(),))
    disguise = respeak.load(respeak.RespeakSettings(), equipment)

    def say(samples, text):
        return disguise(Utterance(samples, text=text), np.random.default_rng(0))

    read = say(buzz(0), SENTENCE.upper())
    assert np.array_equal(read, say(buzz(1, seconds=3, level=0.3), SENTENCE.lower()))
    assert errors(recogniser, read) < 0.2
    assert (
        errors(recogniser, say(PUBLISHED["piper-john"].fetch().load_voice().speak(SENTENCE), None))
        < 0.3
    )
    assert np.array_equal(say(buzz(), "[[ferry"), say(buzz(), "ferry"))
    with pytest.raises(ClipError, match="no words"):
        say(np.zeros(RATE, np.float32), "...")


@given(st.integers(0, 100), st.integers(1, 4), st.integers(0, 4))
def test_alignment_finds_the_best_of_all_paths(seed, tokens, spare):
    scores = np.random.default_rng(seed).standard_normal((tokens, tokens + spare))
    frames = np.arange(tokens + spare)
    paths = [
        np.searchsorted(s, frames, "right") for s in itertools.combinations(frames[1:], tokens - 1)
    ]
    assert np.array_equal(
        find_monotonic_path(scores), max(paths, key=lambda path: scores[path, frames].sum())
    )


@given(st.integers(0, 100), st.floats(0.25, 30))
def test_long_speech_is_cut_into_pieces_that_fit_and_add_up(seed, seconds):
    clip = buzz(seed, seconds)
    pieces = cut_at_pauses(clip, 4)
    assert np.array_equal(np.concatenate(pieces), clip)
    assert all(0.25 * RATE <= len(piece) < 4.02 * RATE for piece in pieces)


def test_a_tune_does_not_tell_how_high_the_voice_is():
    low, high = (tune(buzz(seed), 100)[0] for seed in (3, 4))
    assert (low - high).abs().mean() < 0.1 < low.std()


def test_keep_timing_trains_its_converter_once_and_speaks_in_another_voice(
    tmp_path, monkeypatch, recogniser, ge2e
):
    """A converter from one minute, on the smallest encoder: enough to follow a clear voice."""
    monkeypatch.setenv("VOXVEIL_CACHE", str(tmp_path / "cache"))
    source = np.pad(PUBLISHED["piper-john"].fetch().load_voice().speak(SENTENCE), RATE // 4)
    write_text(tmp_path / "corpus/john/told.txt", f"[door slams] {SENTENCE}")
    (tmp_path / "corpus/john/told.wav").write_bytes(encode(source, "wav"))
    (tmp_path / "corpus/john/untold.wav").write_bytes(encode(source[8000:12001], "wav"))
    (tmp_path / "corpus/john/heard.wav").write_bytes(encode(source[1:], "wav"))
    models = write_text(tmp_path / "models.yaml", "preset: compact\nencoder: whisper-tiny")
    options = QUICK | {"method": "resynthesis", "keep_timing": True, "converter_minutes": 0.7}
    options["models"] = models
    voxveil.sanitize(tmp_path / "corpus", tmp_path / "out", **options)
    heard, told, untold = (
        read_clip(tmp_path / "out" / e["released_path"]) for e in rows(tmp_path / "out.work/ledger")
    )
    assert (len(told), len(untold)) == (len(source), 4001)
    assert max(errors(recogniser, told), errors(recogniser, heard)) < 0.4
    assert ge2e.embed(told) @ ge2e.embed(source) < 0.7

    key = tmp_path / "out.work/key"
    voxveil.sanitize(tmp_path / "corpus", tmp_path / "again", key=key, **options)
    assert contents(tmp_path / "again") == contents(tmp_path / "out")
    assert not (tmp_path / "again.work/logs/converter.log").exists()
