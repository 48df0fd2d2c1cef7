"""Each faster way gives what the plain way does."""

import pkgutil

import numpy as np
import pytest
import soxr
import torch
from torchaudio.compliance import kaldi
from whisper.audio import log_mel_spectrogram

from benchmarks.audit import stock_whisper
from benchmarks.resynthesis import stock_decoder
from voxveil.audit.transcripts import word_errors
from voxveil.errors import ShortfallError
from voxveil.methods import PROTECTORS
from voxveil.methods.base import Material, Turn
from voxveil.methods.together import train_together
from voxveil.models.eight_bits import to_eight_bits
from voxveil.models.model import resident
from voxveil.models.products import onednn_on_amd
from voxveil.models.registry import PUBLISHED
from voxveil.models.split_voice import SplitVoice
from voxveil.models.verifiers.base import kaldi_filter_banks
from voxveil.models.whisper_weights import EarlyEncoder, log_mels


@pytest.mark.filterwarnings("error:There is a performance drop")  # vmap would loop over speakers
@pytest.mark.parametrize("name", ["adaptive", "enkidu"])
def test_speakers_trained_in_one_batch_come_out_as_they_would_alone(
    name, readers, ge2e, monkeypatch
):
    monkeypatch.setattr("voxveil.methods.adaptive.training.GOAL", 100)  # one short round will do
    method, sizes = PROTECTORS[name], []
    guide = EarlyEncoder(PUBLISHED["whisper-tiny"].fetch().path, 1).requires_grad_(False)
    surrogates = {PUBLISHED["ge2e"].fetch(): ge2e}

    def training(speaker):
        material = Material(readers[speaker][:2], surrogates, (), [readers[-1][:2]], guide)
        settings = method.settings(steps=3 + speaker)
        return pkgutil.resolve_name(method.trainer)(
            material, settings, np.random.default_rng(speaker)
        )

    alone = [train_together([training(speaker)])[0] for speaker in range(2)]
    with ge2e.register_forward_hook(
        lambda _, given, out: sizes.append(len(out) * out.requires_grad)
    ):
        together = train_together([training(0), training(1)])
    assert max(sizes) == (4 if method.guided else 16)
    for one, other in zip(alone, together, strict=True):
        expected, found = (method.load(own).apply(readers[0][3]) for own in (one, other))
        assert np.std(found - expected) < 0.01 * np.std(expected - readers[0][3])


def test_a_speaker_who_falls_short_does_not_stop_the_others():
    def squared(weight):
        return weight.square(), weight.detach()

    def training(steps, result):
        weight = torch.tensor(float(steps), requires_grad=True)
        for _ in range(steps):
            (before,) = yield Turn(squared, weight)
            assert before == steps
        if not result:
            raise ShortfallError("short")
        return {result: weight.grad.item()}

    first, second, third = train_together([training(3, "a"), training(1, None), training(2, "c")])
    assert (first, str(second), third) == ({"a": 18}, "short", {"c": 8})


def test_each_row_of_a_batch_gets_the_features_that_its_library_gives_it_alone(readers):
    loud, quiet = (torch.from_numpy(clips[0][:20_000]) for clips in readers[:2])
    batch = torch.stack([loud, 1e-3 * quiet])
    for row, mels, banks in zip(batch, log_mels(batch, 80), kaldi_filter_banks(batch), strict=True):
        np.testing.assert_allclose(mels, log_mel_spectrogram(row), atol=1e-4)
        expected = kaldi.fbank(row[None], num_mel_bins=80, subtract_mean=True)
        np.testing.assert_allclose(banks[0].T, expected, atol=1e-3)


def test_eight_bits_keep_quiet_frames_as_well_as_loud_ones():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(256, 64, bias=False)).requires_grad_(False)
    frames = torch.randn(1, 5, 256) * torch.tensor([0, 1e-4, 1e-2, 1, 1e3])[:, None]
    expected = network(frames)
    to_eight_bits(network)
    assert ((network(frames) - expected).norm(dim=2) <= 0.02 * expected.norm(dim=2)).all()


def test_the_largest_products_do_not_overflow():
    network = torch.nn.Sequential(torch.nn.Linear(256, 64, bias=False)).requires_grad_(False)
    network[0].weight.fill_(1)
    to_eight_bits(network)
    np.testing.assert_allclose(network(torch.ones(1, 5, 256)), 256, rtol=1e-5)


def test_onednn_keeps_all_32_bits_and_leaves_pytorch_as_it_was(readers):
    encoder = EarlyEncoder(PUBLISHED["whisper-tiny"].fetch().path).requires_grad_(False)
    crop = torch.from_numpy(readers[0][0][None, :32_000])
    expected = encoder(crop)
    with onednn_on_amd():
        assert (encoder(crop) - expected).norm() < 1e-4 * expected.norm()  # 16 bits give 1e-2
    assert encoder(crop).equal(expected)


def test_a_workers_recogniser_hears_what_openai_whisper_does(readers):
    weights, clips = PUBLISHED["whisper-base"].fetch(), [own[0] for own in readers[:3]]
    expected = [stock_whisper(weights)(clip).strip() for clip in clips]
    assert weights.load().transcribe(clips[0], "en") == expected[0]
    heard = [resident(weights).transcribe(clip, "en") for clip in clips]
    errors, words = word_errors(" ".join(expected), " ".join(heard), "en")
    assert errors <= 0.05 * words


def test_the_planar_decoder_gives_the_voices_own_sound():
    path = PUBLISHED["piper-john"].fetch().path
    latents = np.random.default_rng(0).standard_normal((192, 50), np.float32)
    expected = soxr.resample(stock_decoder(path)(latents)[0].ravel(), 22_050, 16_000)
    np.testing.assert_allclose(
        SplitVoice(path).decode(latents), expected, atol=1e-4 * expected.max()
    )
