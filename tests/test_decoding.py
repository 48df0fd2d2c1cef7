"""Formats, incorrect headers, segments of compressed files, and files that name other inputs."""

import socket
import struct

import av
import numpy as np
import pytest
import soundfile
import soxr
from builders import RATE, buzz

from voxveil.audio.files import read_clip
from voxveil.audio.sources import Span
from voxveil.errors import ClipError

ENCODER_OPTIONS = {
    "aac": {"aac_pns": "0", "aac_coder": "fast"},  # substituted noise differs after a seek
    "libopus": {"compression_level": "0"},
    "libmp3lame": {"abr": "1", "compression_level": "9"},
}


def encode_with_ffmpeg(path, samples, codec, rate=RATE, **container_options):
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, rate, layout="mono")
        stream.codec_context.bit_rate = 32_000
        stream.codec_context.options = ENCODER_OPTIONS.get(codec, {})
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def compute_peak_correlation(actual, expected):
    """Return the correlation at the best lag, since some containers keep the encoder's delay."""
    size = len(actual) + len(expected)
    products = np.fft.irfft(np.fft.rfft(actual, size) * np.fft.rfft(expected, size).conj())
    return products.max() / np.linalg.norm(actual) / np.linalg.norm(expected)


CONTAINERS = [
    ("a.m4a", "aac"),
    ("a.aac", "aac"),
    ("a.mp4", "aac"),
    ("a.webm", "libopus"),
    ("a.wma", "wmav2"),
]


@pytest.mark.parametrize(("name", "codec"), CONTAINERS)
def test_phone_and_browser_formats_decode(tmp_path, name, codec):
    clip = read_clip(encode_with_ffmpeg(tmp_path / name, buzz(seconds=3), codec))
    assert len(clip) / RATE == pytest.approx(3, abs=0.15)
    assert compute_peak_correlation(clip, buzz(seconds=3)) > 0.95


@pytest.mark.parametrize("container", sorted(set(soundfile.available_formats()) - {"RAW", "SD2"}))
def test_every_libsndfile_container_decodes(tmp_path, container):
    soundfile.write(path := tmp_path / "a.audio", buzz(rate=8000), 8000, format=container)
    samples, rate = soundfile.read(path, dtype="float32")
    assert compute_peak_correlation(read_clip(path), soxr.resample(samples, rate, RATE)) > 0.99


def test_vbr_mp3_without_xing_header_decodes_to_its_end(tmp_path):
    path = tmp_path / "a.mp3"
    noise = np.random.default_rng(0).normal(0, 0.2, 8000).astype(np.float32)
    samples = np.r_[noise, buzz(seconds=5, rate=44_100)]
    soundfile.write(path, samples, 44_100, bitrate_mode="VARIABLE", compression_level=0.4)
    data = path.read_bytes()
    bitrate_kbps = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)[data[2] >> 4]
    path.write_bytes(data[144_000 * bitrate_kbps // 44_100 + (data[2] >> 1 & 1) :])
    assert len(read_clip(path)) / RATE == pytest.approx(len(samples) / 44_100, abs=0.1)


@pytest.mark.parametrize("data_size", [0, 20_000])
def test_wav_with_understated_data_size_decodes_to_its_end(tmp_path, data_size):
    soundfile.write(path := tmp_path / "a.wav", buzz(), RATE)
    expected, data = read_clip(path), path.read_bytes()
    path.write_bytes(data[:40] + struct.pack("<I", data_size) + data[44:])
    np.testing.assert_array_equal(read_clip(path), expected)


@pytest.mark.parametrize(
    ("container", "chunk_id", "offset", "size"),
    [
        ("AIFF", b"SSND", 4, 4),
        ("W64", b"data", 16, 8),
        ("RF64", b"ds64", 16, 8),
        ("CAF", b"data", 4, 8),
    ],
)
def test_other_containers_with_zero_data_size_decode(tmp_path, container, chunk_id, offset, size):
    soundfile.write(path := tmp_path / "a.audio", buzz(), RATE, format=container)
    expected, data = read_clip(path), path.read_bytes()
    start = data.index(chunk_id) + offset
    path.write_bytes(data[:start] + bytes(size) + data[start + size :])
    np.testing.assert_array_equal(read_clip(path), expected)


@pytest.mark.parametrize("metadata", [b"bext\x10\0\0\0" + b"x" * 16, b"TAG" + b"x" * 125])
def test_metadata_after_wav_data_is_not_audio(tmp_path, metadata):
    soundfile.write(path := tmp_path / "a.wav", buzz(), RATE)
    path.write_bytes(path.read_bytes() + metadata)
    assert len(read_clip(path)) == len(buzz())


def test_flac_without_sample_count_decodes_whole_and_in_segments(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", buzz(seconds=4), RATE)
    expected, data = read_clip(path), path.read_bytes()
    path.write_bytes(data[:22] + bytes(4) + data[26:])
    np.testing.assert_array_equal(read_clip(path), expected)
    np.testing.assert_array_equal(read_clip(Span(3).of(path)), expected[3 * RATE :])


@pytest.mark.parametrize(("name", "rate"), [("a.mp3", RATE), ("a.mp3", 44_100), ("a.ogg", RATE)])
def test_concatenated_files_decode_to_the_end(tmp_path, name, rate):
    soundfile.write(path := tmp_path / name, buzz(1, 2), RATE)
    first_file = path.read_bytes()
    soundfile.write(path, buzz(2, 3, rate), rate)
    path.write_bytes(first_file + path.read_bytes())
    clip = read_clip(path)
    assert len(clip) / RATE == pytest.approx(5, abs=0.3)
    assert compute_peak_correlation(clip[-3 * RATE :], buzz(2, 3)) > 0.9


@pytest.mark.parametrize("gains", [(1, -1), (-0.7, 1), (0, 1, -1), (1, -1, 1, -1)])
def test_inverted_channels_do_not_cancel(tmp_path, gains):
    noise = np.random.default_rng(1).normal(0, 1e-4, (len(buzz()), len(gains)))
    soundfile.write(path := tmp_path / "a.wav", buzz()[:, None] * gains + noise, RATE)
    clip = read_clip(path)
    assert abs(np.corrcoef(clip, buzz())[0, 1]) > 0.99
    assert clip.std() == pytest.approx(np.abs(gains).mean() * buzz().std(), rel=0.02)


@pytest.mark.parametrize("subtype", ["GSM610", "G721_32", "IMA_ADPCM", "MS_ADPCM", "ULAW"])
def test_segments_of_telephone_codecs_match_the_whole_file(tmp_path, subtype):
    soundfile.write(path := tmp_path / "a.wav", buzz(seconds=40), RATE, subtype)
    whole = read_clip(path)
    assert np.corrcoef(whole[: 40 * RATE], buzz(seconds=40))[0, 1] > 0.9
    for start in (0, 3, 36):
        segment = read_clip(Span(start, start + 3).of(path))
        np.testing.assert_allclose(segment, whole[start * RATE : (start + 3) * RATE], atol=2e-3)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        *((name, codec, {}) for name, codec in CONTAINERS),
        ("a.webm", "libopus", {"live": "1"}),
        ("a.opus", "libopus", {}),
        ("a.mp3", "libmp3lame", {}),
        ("a.mp3", "libmp3lame", {"write_xing": "0"}),
        ("a.au", "pcm_s16be", {}),
    ],
)
def test_late_segments_are_sample_exact_and_decode_only_nearby_packets(
    tmp_path, monkeypatch, name, codec, options
):
    from voxveil.audio.ffmpeg import FfmpegReader

    path = encode_with_ffmpeg(tmp_path / name, buzz(seconds=45), codec, **options)
    decode_packets, packet_counts = FfmpegReader._decode_packets, []

    def count_packets(reader, container):
        for decoded in decode_packets(reader, container):
            packet_counts[-1] += 1
            yield decoded

    def read_counting_packets(source):
        packet_counts.append(0)
        return read_clip(source)

    monkeypatch.setattr(FfmpegReader, "_decode_packets", count_packets)
    whole = read_counting_packets(path)
    for span in (Span(40.125, 41), Span(31.5, 33), Span(43.25)):
        expected = whole[round(span.start * RATE) : span.end and round(span.end * RATE)]
        segment = read_counting_packets(span.of(path))
        assert len(segment) == len(expected)
        # The margins hold the resampler's edge effects.
        np.testing.assert_allclose(segment[200:-200], expected[200:-200], atol=2e-3)
    assert max(packet_counts[2:]) < packet_counts[0] / 4
    with pytest.raises(ClipError, match="starts after"):
        read_clip(Span(50).of(path))


@pytest.mark.parametrize("name", ["list.m4a", "list.m3u8", "list.ffconcat"])
@pytest.mark.parametrize(
    "template",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{directory}/other.mp3\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{url}/other.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_inputs_named_inside_a_file_are_not_opened(tmp_path, name, template):
    soundfile.write(tmp_path / "other.mp3", buzz(), RATE)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        (tmp_path / name).write_text(template.format(directory=tmp_path, url=url))
        with pytest.raises(ClipError, match="not audio"):
            read_clip(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_file_with_many_corrupt_packets_is_dropped(tmp_path):
    path = encode_with_ffmpeg(tmp_path / "a.m4a", buzz(seconds=6), "aac")
    data = bytearray(path.read_bytes())
    data[6000:16_000] = bytes(10_000)
    path.write_bytes(data)
    with pytest.raises(ClipError, match="packets are corrupt"):
        read_clip(path)
