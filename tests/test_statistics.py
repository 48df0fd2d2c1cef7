"""The audit's numbers, against independent implementations."""

import itertools

import numpy as np
import pytest
from builders import RATE, buzz
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from sklearn.metrics import roc_curve
from torchaudio.functional import edit_distance

from voxveil.audit import statistics
from voxveil.audit.equal_errors import resampled_rates
from voxveil.audit.scoring import Scorer
from voxveil.audit.signals import cut_passage, has_untreated_stretch, line_up, stoi_and_snr
from voxveil.audit.transcripts import character_errors, normalise, word_errors

seeds = st.integers(0, 2**32)


def trials(seed, separation, speakers=12, clips=4):
    owners = np.repeat(np.arange(speakers), clips)
    same = owners[:, None] == np.arange(speakers)
    return np.random.default_rng(seed).standard_normal(same.shape) + separation * same, owners, same


@given(seeds, st.floats(0, 4), st.sampled_from([0, 1, 8]))
def test_the_eer_is_where_scikit_learns_roc_crosses(seed, separation, decimals):
    scores, owners, same = trials(seed, separation)
    scores = scores.round(decimals)  # ties too
    false, true, _ = roc_curve(same.ravel(), scores.ravel(), drop_intermediate=False)
    along = false + true
    crossing = brentq(lambda t: np.interp(t, along, false) + np.interp(t, along, true) - 1, 0, 2)
    estimate = statistics.equal_error_rate(scores, owners)
    assert estimate.value == pytest.approx(np.interp(crossing, along, false), abs=1e-9)
    assert estimate.lower <= estimate.upper


@given(seeds, st.floats(-3, 6), st.sampled_from([0, 8]), st.integers(1, 2))
def test_each_resample_has_the_eer_of_its_weighted_trials(seed, separation, decimals, team_count):
    scores, owners, same = trials(seed, separation)
    scores, teams = scores.round(decimals), np.arange(12) % team_count
    draws = np.random.default_rng(seed).multinomial(12, [1 / 12] * 12, 5).astype(float)
    for drawn, rate in zip(draws, resampled_rates(scores, owners, teams, draws), strict=True):
        weights = drawn[owners, None] * np.where(same, 1, drawn) * (teams[owners, None] == teams)
        false, true, _ = roc_curve(same.ravel(), scores.ravel(), sample_weight=weights.ravel())
        assert rate == pytest.approx(np.interp(1, false + true, false), abs=1e-9)


def test_the_eer_at_its_extremes():
    scores, owners, same = trials(0, 0)
    assert statistics.equal_error_rate(scores * 0, owners).value == 0.5
    assert statistics.equal_error_rate(same * 1.0, owners).value == 0
    assert statistics.eer_threshold(same.ravel() * 1.0, same.ravel()) == 0.5
    assert statistics.equal_error_rate(scores[:4, :1], owners[:4]).value is None


def test_the_strict_threshold_lets_one_impostor_in_a_hundred_through():
    impostors = np.random.default_rng(0).standard_normal(1000)
    assert np.mean(impostors > statistics.false_acceptance_threshold(impostors, 0.01)) == 0.01


def test_intervals_are_over_speakers_and_not_over_clips():
    owners = np.repeat(np.arange(10), 500)
    estimate = statistics.ratio(1.0 * (owners < 5), np.ones(5000), owners)
    assert estimate.value == 0.5
    assert estimate.upper - estimate.lower > 0.4
    assert statistics.ratio(np.ones(3), np.zeros(3), owners[:3]).value is None


@given(seeds, st.integers(2, 6))
def test_identification_is_the_mean_over_every_line_up(seed, candidates):
    scores, owners, _ = trials(seed, 1, speakers=6, clips=1)
    expected = [
        np.mean(
            [
                row[own] > row[list(rivals)].max()
                for rivals in itertools.combinations(set(range(6)) - {own}, candidates - 1)
            ]
        )
        for row, own in zip(scores, owners, strict=True)
    ]
    np.testing.assert_allclose(statistics.identified(scores, owners, candidates), expected)


def test_no_attacker_finds_speakers_in_noise():
    owners = np.repeat(np.arange(30), 4)
    noise = np.random.default_rng(0).standard_normal((len(owners), 1500))
    for scorer in (Scorer(), Scorer((noise, owners))):
        scores = scorer.against_voices(noise, owners, noise, owners)
        assert statistics.equal_error_rate(scores, owners).value == pytest.approx(0.5, abs=0.08)


def test_a_trained_back_end_finds_speakers_that_the_cosine_misses():
    random, owners = np.random.default_rng(0), np.repeat(np.arange(18), 6)
    nuisance = 5 * random.standard_normal((len(owners), 3)) @ random.standard_normal((3, 64))
    voices = random.standard_normal((18, 64))[owners] + random.standard_normal((len(owners), 64))
    vectors = 20 + voices + nuisance
    plain, trained = (
        statistics.equal_error_rate(scorer.against_voices(vectors, owners, vectors, owners), owners)
        for scorer in (Scorer(), Scorer((vectors, owners)))
    )
    assert trained.value < 0.6 * plain.value


sentences = st.lists(st.sampled_from(["chat", "chien", "le", "la", "été"]), max_size=12)


@given(sentences.filter(bool), sentences)
def test_errors_are_torchaudios_edit_distance(said, heard):
    texts = " ".join(said), " ".join(heard)
    assert word_errors(*texts, "fr") == (edit_distance(said, heard), len(said))
    letters = "".join(said), "".join(heard)
    assert character_errors(*texts, "fr") == (edit_distance(*letters), len(letters[0]))


@pytest.mark.parametrize(
    ("language", "written", "heard"),
    [
        ("en", "MISTER SMITH DOESN'T OWN TWENTY TWO COLOURS", "Mr. Smith does not own 22 colors."),
        ("fr", "L\u2019œuvre a quatre-vingt-deux ans.", "l'oeuvre a 82 ans"),
        ("fr", "Été : dix mille", "e\u0301te\u0301, 10\u202f000"),
        ("zh-CN", "居民 部门 的 \uff27\uff24\uff30\u3002", "居民部門的gdp"),
        ("zh", "增长 百分之 十五", "增長15%"),
    ],
)
def test_spelling_that_makes_no_difference_is_no_error(language, written, heard):
    assert normalise(written, language) == normalise(heard, language) != ""


def test_chinese_is_counted_by_the_character_and_french_keeps_its_accents():
    assert word_errors("居民部门", "居民部分", "zh") == (1, 4)
    assert word_errors("il a été", "il à été", "fr") == (1, 3)


def literal_stoi(clean, treated):
    """Taal et al. (2011), for a signal with no silent frame."""
    from scipy.signal import resample_poly

    def bands(samples):
        frames = np.lib.stride_tricks.sliding_window_view(resample_poly(samples, 5, 8), 256)[::128]
        power = np.abs(np.fft.rfft(frames * np.hanning(258)[1:-1], 512)) ** 2
        edges = np.rint(150 * 2 ** ((2 * np.arange(16) - 1) / 6) * 512 / 10_000).astype(int)
        levels = np.sqrt([power[:, a:b].sum(axis=1) for a, b in itertools.pairwise(edges)])
        return np.lib.stride_tricks.sliding_window_view(levels, 30, axis=1).reshape(-1, 30)

    correlations = []
    for x, y in zip(bands(clean), bands(treated), strict=True):
        clipped = np.minimum(y * np.linalg.norm(x) / np.linalg.norm(y), x * (1 + 10 ** (15 / 20)))
        correlations.append(np.corrcoef(x, clipped)[0, 1])
    return np.mean(correlations)


@pytest.mark.parametrize("decibels", [-5, 5, 20])
def test_stoi_and_snr_agree_with_their_definitions(decibels):
    hiss, noise = np.random.default_rng(0).standard_normal((2, 3 * RATE))
    clean = hiss * (0.55 + 0.45 * np.sin(np.arange(3 * RATE) / 800))
    treated = clean + noise * clean.std() / 10 ** (decibels / 20)
    stoi, snr = stoi_and_snr(clean, treated)
    assert stoi == pytest.approx(literal_stoi(clean, treated), abs=0.01)
    assert snr == pytest.approx(decibels, abs=0.1)


def test_stoi_is_not_made_up_where_it_cannot_be_measured():
    assert stoi_and_snr(buzz(), buzz()[:-4000]) == (None, None)
    assert stoi_and_snr(buzz()[:4000], buzz()[:4000])[0] is None


def test_an_untreated_stretch_is_found_at_any_volume():
    clean = buzz(seconds=5)
    treated = clean + np.random.default_rng(0).normal(0, 0.003, len(clean)).astype(np.float32)
    assert not has_untreated_stretch(clean, treated)
    treated[-RATE:] = 0.3 * clean[-RATE:]
    assert has_untreated_stretch(clean, treated)


@pytest.mark.parametrize("delay", [-799, -1, 0, 1, 1105])
def test_a_delayed_or_padded_copy_is_lined_up_and_still_untreated(delay):
    clean = buzz(seconds=3)
    copy = np.pad(clean, (max(delay, 0), 1024))[max(-delay, 0) :]
    assert np.array_equal(line_up(clean, copy)[800:], clean[800:])
    assert has_untreated_stretch(clean, line_up(clean, copy))
    assert np.array_equal(line_up(clean, buzz(1, seconds=3.2)), buzz(1, seconds=3.2))


def test_halves_share_the_speech_and_a_long_clip_gives_its_spoken_part():
    clip = np.pad(buzz(seconds=4), (6 * RATE, 0))
    first, second = (cut_passage(clip, clip, part, 2)[0] for part in (0, 1))
    assert np.array_equal(np.concatenate([first, second]), clip)
    assert len(second) / RATE == pytest.approx(2, abs=0.3)
    long = np.pad(buzz(seconds=20), (100 * RATE, 100 * RATE))
    passage, treated = cut_passage(long, 2 * long, 0, 1)
    assert len(passage) == 30 * RATE
    assert np.sum(passage**2) == pytest.approx(np.sum(long**2), rel=0.01)
    assert np.array_equal(treated, 2 * passage)
