"""Stretches and channels of a recording, and recordings too long to hold."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from builders import RATE, buzz, write_clip, write_text
from hypothesis import given
from hypothesis import strategies as st

import voxveil
from voxveil.audio import files, libsndfile
from voxveil.audio.files import read_clip, read_pieces
from voxveil.audio.sources import Span, source_sha256, split_source
from voxveil.audit.audio_store import load
from voxveil.errors import ClipError, InputError
from voxveil.keys import Key
from voxveil.methods import speaker
from voxveil.methods.base import Equipment
from voxveil.methods.mcadams import McAdamsSettings
from voxveil.pipelines import audit_steps, steps
from voxveil.schemas.audit_cache import CheckRequest, PassageRequest
from voxveil.schemas.tables import Sanitization, SourceFile, Treatment

times = st.floats(0, 1e7)


@given(st.builds(Span, times, st.none() | times, st.none() | st.integers(0, 99)))
def test_a_span_survives_as_a_string(span):
    path, again = split_source(span.of("/a#b/c\nd.wav"))
    assert (str(path), again) == ("/a#b/c\nd.wav", span)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.ogg"])
def test_a_span_is_that_stretch_of_that_channel(tmp_path, name):
    path = tmp_path / name
    soundfile.write(path, np.stack([buzz(1, 9), buzz(2, 9)], axis=1), RATE)
    whole = soundfile.read(path, dtype="float32")[0]
    for span in (Span(0.5, 2, 0), Span(6.25, None, 1), Span(8, 9.4, 1)):
        expected = whole[int(span.start * RATE) : span.end and int(span.end * RATE), span.channel]
        np.testing.assert_allclose(read_clip(span.of(path)), expected, atol=1e-4)
    assert len({source_sha256(Span(*own).of(path)) for own in ((), (0, 2), (0, 2, 1))}) == 3
    for span, reason in ((Span(10), "starts after"), (Span(8, 90, 0), "ends after")):
        with pytest.raises(ClipError, match=reason):
            read_clip(span.of(path))


def test_channels_that_count_from_one_stop_the_run(tmp_path):
    soundfile.write(tmp_path / "call.wav", np.stack([buzz(1), buzz(2)], axis=1), RATE)
    path = write_text(tmp_path / "t.csv", "path,speaker,channel\ncall.wav,ann,1\ncall.wav,bob,2")
    with pytest.raises(InputError, match=r"no channel 2\. Channels count from 0"):
        voxveil.ingest(path, tmp_path / "work", workers=1)


@pytest.fixture
def recording(tmp_path, monkeypatch):
    """Sixty pieces long, the first two of them silent."""
    for module in (files, audit_steps):
        monkeypatch.setattr(module, "PIECE_SECONDS", 10)
    for module in (files, libsndfile):
        monkeypatch.setattr(module, "_BLOCK_FRAMES", RATE)
    speech = np.concatenate([np.zeros(20 * RATE, np.float32), np.tile(buzz(seconds=10), 58)])
    soundfile.write(tmp_path / "long.flac", speech, RATE)
    return tmp_path / "long.flac"


@pytest.mark.parametrize("at_pauses", [True, False])
def test_pieces_add_up_to_the_clip(recording, at_pauses):
    pieces = list(read_pieces(recording, at_pauses=at_pauses))
    assert max(map(len, pieces)) <= 11 * RATE
    assert np.array_equal(np.concatenate(pieces), read_clip(recording))


def test_no_stage_holds_a_long_recording_whole(recording, tmp_path):
    changer = steps.VoiceChanger("mcadams", McAdamsSettings(), {"en": Equipment()}, Key(b""))

    def every_stage(path):
        probe = steps.probe(SourceFile(str(path), "s"), tmp_path)
        row = Sanitization(
            f"treated-{path.name}", str(path), probe.sha256, "en", "Words", None, None, None
        )
        staged, pair = (
            steps.sanitize(row, tmp_path, changer),
            (str(path), str(tmp_path / row.staged_path)),
        )
        assert staged.duration_s == probe.duration_s
        assert audit_steps.check(CheckRequest("k", *pair), tmp_path).fault is None
        assert speaker._excerpts({probe.sha256: str(path)}, 2, np.random.default_rng(0))[0].any()
        return audit_steps.cut(PassageRequest("k", *pair, 0, 2), tmp_path)

    every_stage(write_clip(tmp_path / "short.flac"))  # imports and compiles
    tracemalloc.start()
    passage = every_stage(recording)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.6 * read_clip(recording).nbytes
    assert [len(load(tmp_path, name)) for name in (passage.clean, passage.released)] == [
        30 * RATE
    ] * 2
    assert not passage.whole

    treated = read_clip(tmp_path / "treated-long.flac")
    assert not treated[: 10 * RATE].any()
    treated[-RATE:] = read_clip(recording)[-RATE:]
    soundfile.write(tmp_path / "leaky.flac", treated, RATE)
    request = CheckRequest("k", str(recording), str(tmp_path / "leaky.flac"))
    assert audit_steps.check(request, tmp_path).fault == "untreated"


@pytest.mark.parametrize(
    ("apply", "reason"),
    [
        (
            lambda clip: np.concatenate([clip[::-1][:RATE], clip[RATE:] / 2]),
            "came through unchanged",
        ),
        (lambda clip: clip[10**9], "failed with IndexError"),
    ],
)
def test_a_clip_that_protection_fails_on_is_dropped(tmp_path, monkeypatch, apply, reason):
    path = write_clip(tmp_path / "a.wav")
    monkeypatch.setattr(steps, "_perturbation", lambda _: SimpleNamespace(apply=apply))
    assert (
        reason
        in steps.treat(Treatment("b.wav", str(path), source_sha256(path), "p"), tmp_path).reason
    )
    assert not (tmp_path / "b.wav").exists()
