import numpy as np
import pytest
import torch
from builders import buzz
from hypothesis import given
from hypothesis import strategies as st
from literal_enkidu import literal_tiler

from voxveil.audio.levels import speech_level
from voxveil.keys import Key
from voxveil.methods.base import Material
from voxveil.methods.enkidu import training
from voxveil.methods.enkidu.pattern import Pattern
from voxveil.methods.enkidu.settings import BINS, HOP, REFERENCE_LEVEL, EnkiduSettings
from voxveil.methods.enkidu.tiler import Tiler, place_tiles, smooth, tile_count
from voxveil.methods.together import train_together

seeds = st.integers(0, 2**32)
lengths = st.integers(HOP + 1, 80_000)
frame_lengths = st.integers(5, 130)


def random_patch(seed, frame_length=120):
    random = np.random.default_rng(seed)
    return torch.from_numpy(random.standard_normal((2, BINS, frame_length), np.float32))


def pattern_of(patch, noise_level=0.4):
    period = Tiler(patch, noise_level).period().numpy()
    return Pattern({"period": period, "speech_level": np.array([0.05], np.float32)})


@given(seeds, lengths, frame_lengths, st.floats(0.05, 2))
def test_deployment_agrees_with_the_literal_algorithm(seed, length, frame_length, noise_level):
    patch, clip = random_patch(seed, frame_length), buzz(seed, 5)[:length]
    fast = pattern_of(patch, noise_level).stream(REFERENCE_LEVEL).push(clip)
    literal = literal_tiler(torch.from_numpy(clip), patch, noise_level)
    np.testing.assert_allclose(fast, literal, atol=1e-6)


@given(seeds, lengths, frame_lengths, st.data())
def test_shift_and_mask_agree_with_the_literal_algorithm(seed, length, frame_length, data):
    patch, clip = random_patch(seed, frame_length), torch.from_numpy(buzz(seed, 5)[:length])
    shift = data.draw(st.integers(0, frame_length))
    mask = np.random.default_rng(seed).random(tile_count(length, frame_length, shift)) < 0.7
    fast = clip + Tiler(patch, 0.4).noise(length, place_tiles(length, frame_length, shift, mask))
    np.testing.assert_allclose(fast, literal_tiler(clip, patch, 0.4, shift, mask), atol=1e-6)


def test_the_smoother_is_a_five_frame_mean():
    impulse = torch.zeros(2, BINS, 9)
    impulse[1, 7, 1] = 5
    assert smooth(impulse)[1, 7].tolist() == [1, 1, 1, 1, 0, 0, 0, 0, 0]
    assert smooth(impulse).sum() == 4


@given(seeds, st.integers(4000, 200_000))
def test_every_stretch_is_covered_and_the_end_does_not_click(seed, length):
    clip = np.resize(buzz(seed), length)
    noise = pattern_of(random_patch(seed)).apply(clip) - clip
    stretches = np.lib.stride_tricks.sliding_window_view(noise, 256)[::-128].std(axis=1)
    assert 0.4 * noise.std() < stretches.min() <= stretches.max() < 2 * noise.std()


def test_the_pattern_follows_the_speech_and_not_the_silence_around_it():
    pattern, clip = pattern_of(random_patch(0)), buzz()
    noise = pattern.apply(clip) - clip
    np.testing.assert_allclose(pattern.apply(clip / 20) - clip / 20, noise / 20, atol=1e-7)
    padded = np.pad(clip, (0, 20 * len(clip)))
    assert (pattern.apply(padded) - padded).std() == pytest.approx(noise.std(), rel=0.15)


def test_training_masks_the_stated_share_of_tiles():
    settings, random = EnkiduSettings(frame_length=5), np.random.default_rng(0)
    tiler = Tiler(random_patch(0, 5), 0.4)
    draws = tiler.noise(training.CROP_SAMPLES, training.shifted_and_masked(100, settings, random))
    power = draws.square().mean() / tiler.period().square().mean()
    assert power == pytest.approx(0.7, abs=0.04)


def test_augmentation_adds_noise_jitter_and_gain():
    clicks = torch.zeros(50, training.CROP_SAMPLES)
    clicks[:, 20_000] = 1
    augment = training.draw_augmentation(*clicks.shape, np.random.default_rng(0))
    heard = augment(clicks, torch.ones(50, 1))
    peaks, places = heard.max(dim=1)
    assert 1000 < (places - 20_000).abs().max() <= training.JITTER_SAMPLES
    assert 0.75 < peaks.min() < 0.9
    assert 1.1 < peaks.max() < 1.25
    assert heard[:, :10_000].std() == pytest.approx(0.01, rel=0.1)


def train(ge2e, key=b"1", **settings):
    generator = Key(key).generator("test")
    material = Material([buzz(0, 3), buzz(0, 1)], {"ge2e": ge2e})
    return train_together([training.train(material, EnkiduSettings(**settings), generator)])[0]


def test_training_moves_the_embedding_further_than_noise_of_its_strength(ge2e):
    clip = buzz(0, 4)
    protected = Pattern(train(ge2e, steps=12)).apply(clip)
    control = clip + np.random.default_rng(0).permutation(protected - clip)
    clean = ge2e.embed(clip)
    assert ge2e.embed(protected) @ clean < ge2e.embed(control) @ clean - 0.1


def test_the_perception_loss_keeps_the_pattern_small(ge2e):
    free, held = (train(ge2e, steps=6, perception_weight=w)["period"] for w in (0, 100))
    assert speech_level(held) < 0.6 * speech_level(free)


def test_the_key_alone_decides_the_draws(ge2e):
    first, again, other = (train(ge2e, key, steps=1, frame_length=30) for key in (b"1", b"1", b"2"))
    assert first["real"].shape == (BINS, 30)
    assert first["period"].tobytes() == again["period"].tobytes()
    assert abs(np.corrcoef(first["period"], other["period"])[0, 1]) < 0.1
