import io
import struct

import numpy as np
import pytest
import soundfile
import soxr
from builders import RATE, buzz, write_clip

from voxveil.audio import files
from voxveil.audio.encoding import encode
from voxveil.audio.files import read_clip
from voxveil.audio.warps import bilinear, warp_envelope
from voxveil.errors import ClipError


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "channels"),
    [
        ("a.wav", "PCM_U8", 8000, 1),
        ("a.WAV", "PCM_24", 96_000, 2),
        ("a.wav", "PCM_32", 44_100, 6),
        ("a.wav", "FLOAT", 22_050, 1),
        ("a.flac", "PCM_16", 16_000, 2),
        ("a.ogg", "VORBIS", 44_100, 2),
        ("a.ogg", "OPUS", 48_000, 1),
        ("a.mp3", "MPEG_LAYER_III", 32_000, 1),
    ],
)
def test_any_format_comes_to_mono_at_the_working_rate(tmp_path, name, subtype, rate, channels):
    original = buzz(rate=rate, level=0.3)
    soundfile.write(tmp_path / name, np.tile(original[:, None], channels), rate, subtype)
    clip = read_clip(tmp_path / name)
    assert (clip.dtype, clip.shape) == (np.float32, (24_000,))
    assert np.corrcoef(clip, soxr.resample(original, rate, RATE))[0, 1] > 0.98


def test_an_mp3_is_not_garbled_where_blocks_join(tmp_path, monkeypatch):
    path = write_clip(tmp_path / "a.mp3", seconds=4)
    monkeypatch.setattr(files, "_BLOCK_FRAMES", 5000)
    np.testing.assert_allclose(read_clip(path), soundfile.read(path)[0], atol=1e-6)


def test_the_length_is_what_decodes(tmp_path):
    wav = bytearray(write_clip(tmp_path / "a.wav").read_bytes())
    wav[4:8] = wav[40:44] = struct.pack("<I", 0xFFFFFFFF)
    (tmp_path / "a.wav").write_bytes(wav)
    assert len(read_clip(tmp_path / "a.wav")) == 24_000
    mp3 = write_clip(tmp_path / "a.mp3", seconds=4).read_bytes()
    (tmp_path / "a.mp3").write_bytes(mp3[: len(mp3) // 2])
    assert 1.5 < len(read_clip(tmp_path / "a.mp3")) / RATE < 2.5


def call():
    speech, pause = buzz(1), np.zeros(24_000, np.float32)
    return np.stack([np.concatenate([speech, pause]), np.concatenate([pause, buzz(2)])], axis=1)


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (np.zeros(RATE), "silent"),
        (np.full(RATE, 0.3), "silent"),
        (np.append(buzz(), np.nan), "NaN"),
        (buzz()[:100], "shorter than 0.25 s"),
        (np.zeros(0), "shorter than 0.25 s"),
        (call(), "different speech"),
    ],
)
def test_unusable_audio_is_refused_with_its_reason(tmp_path, samples, reason):
    soundfile.write(tmp_path / "a.wav", samples, RATE, "FLOAT")
    with pytest.raises(ClipError, match=reason):
        read_clip(tmp_path / "a.wav")


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.flac", "a.au"])
def test_text_is_not_audio_whatever_its_name(tmp_path, name):
    (tmp_path / name).write_text("this is not audio " * 2000)
    with pytest.raises(ClipError, match="not audio"):
        read_clip(tmp_path / name)


def test_one_speaker_on_two_microphones_or_on_one_of_two_is_usable(tmp_path):
    for second in (np.roll(buzz(), 40) / 2, np.zeros(24_000)):
        soundfile.write(tmp_path / "a.wav", np.stack([buzz(), second], axis=1), RATE)
        assert len(read_clip(tmp_path / "a.wav")) == 24_000


@pytest.mark.parametrize("container", ["flac", "wav"])
def test_loud_audio_is_scaled_and_never_clipped(container):
    loud = buzz(level=3)
    decoded, rate = soundfile.read(io.BytesIO(encode(loud, container)))
    assert rate == RATE
    np.testing.assert_allclose(decoded, loud / np.abs(loud).max(), atol=1e-4)


def test_a_bilinear_warp_is_undone_by_its_opposite_and_moves_the_spectrum():
    omega = np.linspace(0, np.pi, 50)
    np.testing.assert_allclose(bilinear(bilinear(omega, 0.1), -0.1), omega, atol=1e-12)

    def centroid(samples):
        spectrum = np.abs(np.fft.rfft(samples))
        return np.average(np.arange(len(spectrum)), weights=spectrum)

    np.testing.assert_allclose(warp_envelope(buzz(), 0), buzz(), atol=1e-5)
    assert centroid(warp_envelope(buzz(), -0.1)) < centroid(buzz())
    assert centroid(warp_envelope(buzz(), 0.1)) > centroid(buzz())


@pytest.mark.parametrize("suffix", ["wav", "flac", "aiff"])
def test_every_sixteen_bit_value_decodes_to_libsndfiles_own_float(tmp_path, suffix):
    path = tmp_path / f"all.{suffix}"
    soundfile.write(path, np.arange(-32768, 32768).astype(np.int16), RATE, "PCM_16")
    np.testing.assert_array_equal(read_clip(path), soundfile.read(path, dtype="float32")[0])
