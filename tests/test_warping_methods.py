"""VoiceMask and McAdams, and the pitch tracker beneath them."""

import librosa
import numpy as np
import pytest
from builders import RATE, buzz
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from voxveil.audio.pitch import track_pitch
from voxveil.audio.warps import bilinear, compound, displacement, distortion
from voxveil.methods.base import Equipment, Utterance
from voxveil.methods.mcadams.poles import move_poles
from voxveil.methods.voicemask import VoiceMaskSettings, conversion, draws

OMEGA = np.linspace(0, np.pi, 200)
seeds = st.integers(0, 1000)


def vowel(pitch=120, formant=1000, seconds=1.0):
    pulses = np.zeros(int(seconds * RATE))
    pulses[:: round(RATE / pitch)] = 1
    sound = signal.lfilter([1], [1, -1.94 * np.cos(2 * np.pi * formant / RATE), 0.97**2], pulses)
    return (0.3 * sound / np.abs(sound).max()).astype(np.float32)


def formant_of(clip):
    hertz, powers = signal.welch(clip, RATE, nperseg=256)
    return (hertz * powers**2).sum() / (powers**2).sum()


def masked(clip, seed=0, sex=None, **settings):
    disguise = conversion.load(VoiceMaskSettings(**settings), Equipment())
    return disguise(Utterance(clip, sex=sex), np.random.default_rng(seed))


@given(st.integers(70, 380))
def test_the_pitch_of_a_vowel_is_found_and_noise_has_none(pitch):
    found = track_pitch(vowel(pitch, 600))
    assert np.median(found) == pytest.approx(RATE / round(RATE / pitch), rel=0.03)
    assert not track_pitch(np.random.default_rng(pitch).standard_normal(RATE, np.float32)).any()


def test_the_pitch_of_real_speech_agrees_with_pyin(readers):
    for clips in readers[:4]:
        clip = clips[0][: 3 * RATE]
        theirs, _, odds = librosa.pyin(
            clip, fmin=60, fmax=400, sr=RATE, frame_length=800, hop_length=160
        )
        ours = track_pitch(clip)
        sure = ~np.isnan(theirs) & (odds > 0.2)
        both = sure & (ours > 0)
        assert both.sum() > 0.9 * sure.sum() > 0
        assert np.mean(np.abs(ours[both] / theirs[both] - 1) < 0.1) > 0.9


def test_distortion_has_the_papers_values():
    assert distortion(0.08) == pytest.approx(0.3202, abs=1e-4)
    assert distortion(-0.10) == pytest.approx(0.4004, abs=1e-4)
    assert distortion(0, -0.6) == pytest.approx(0.6 * np.pi / 6, abs=1e-4)


@given(st.floats(-0.3, 0.3), st.floats(-0.3, 0.3))
def test_two_bilinear_warps_make_one(a, b):
    once = bilinear(OMEGA, (a + b) / (1 + a * b))
    np.testing.assert_allclose(bilinear(bilinear(OMEGA, a), b), once, atol=1e-9)


@given(seeds, st.sampled_from(["compound", "bilinear", "quadratic"]), st.sampled_from([-1, 1]))
def test_drawn_warps_lie_in_the_proper_range(seed, kind, direction):
    settings, generator = VoiceMaskSettings(warp=kind), np.random.default_rng(seed)
    alpha, beta = draws.draw_warp(settings, direction, generator)
    assert 0.3199 <= distortion(alpha, beta) <= 0.4001
    assert np.sign(displacement(alpha, beta).mean()) == direction
    assert (np.diff(compound(OMEGA, alpha, beta)) > 0).all()
    assert (alpha != 0, beta != 0) == (kind != "quadratic", kind != "bilinear")


@given(seeds, st.floats(0.25, 3))
def test_alpha_zero_gives_back_the_input(seed, seconds):
    clip = buzz(seed, seconds)
    clip[: len(clip) // 3] = 0.01 * np.random.default_rng(seed).standard_normal(len(clip) // 3)
    unwarped = masked(clip, warp="bilinear", alpha=0, segment_seconds=0.2)
    np.testing.assert_allclose(unwarped, clip, atol=1e-5)


@pytest.mark.parametrize(
    ("pitch", "sex", "sign"),
    [(110, None, 1), (220, None, -1), (110, "female", -1), (220, "male", 1)],
)
def test_a_formant_moves_as_the_warp_says_and_the_pitch_stays(pitch, sex, sign):
    clip = vowel(pitch, 1500)
    warped = masked(clip, sex=sex, warp="bilinear", alpha=0.1)
    wanted = bilinear(np.array(2 * np.pi * 1500 / RATE), sign * 0.1) * RATE / 2 / np.pi
    assert formant_of(warped) == pytest.approx(wanted, rel=0.06)
    periods = conversion.mark_pitch(vowel(pitch, 500), track_pitch(vowel(pitch, 500)))
    assert np.median(np.diff(periods)) == round(RATE / pitch)
    assert np.median(track_pitch(warped)) == pytest.approx(pitch, rel=0.03)


def test_warps_are_drawn_again_only_between_words():
    closure, gap = np.zeros(RATE // 15, np.float32), np.zeros(RATE // 4, np.float32)
    word = np.concatenate([vowel(seconds=0.2), closure, vowel(seconds=0.2), gap])
    cuts = draws.draw_cuts(np.tile(word, 6), 0.1, np.random.default_rng(0))
    assert len(cuts) == 6
    assert all(cut % len(word) > len(word) - len(gap) for cut in cuts)
    spreads = [
        np.ptp(
            [formant_of(w) for w in np.split(masked(np.tile(word, 6), segment_seconds=every), 6)]
        )
        for every in (None, 0.1)
    ]
    assert spreads[0] < 5 < 30 < spreads[1]


def literal_mcadams(clip, coefficient):
    window, output = np.sqrt(np.hanning(320)), np.zeros(len(clip))
    for start in range(0, len(clip) - 319, 160):
        frame = clip[start : start + 320] * window
        predictor = librosa.lpc(frame, order=20)
        poles = np.roots(predictor)
        angles = np.sign(poles.imag) * np.abs(np.angle(poles)) ** coefficient
        moved = np.poly(np.where(poles.imag, np.abs(poles) * np.exp(1j * angles), poles)).real
        output[start : start + 320] += window * signal.lfilter(predictor, moved, frame)
    return output


@pytest.mark.parametrize("coefficient", [0.5, 0.8])
def test_mcadams_equals_the_literal_algorithm_on_real_speech(readers, coefficient):
    for clip in (readers[0][0][: 2 * RATE], readers[1][0][: 2 * RATE]):
        ours, literal = (f(clip, coefficient)[320:-320] for f in (move_poles, literal_mcadams))
        assert np.std(ours - literal) < 1e-3 * literal.std()


@pytest.mark.parametrize("clip", [vowel(), np.pad(buzz(), RATE), np.full(RATE, 0.5, np.float32)])
def test_mcadams_stays_finite_on_sounds_that_no_microphone_gives(clip):
    moved = move_poles(clip, 0.6)
    assert len(moved) == len(clip)
    assert np.isfinite(moved).all()
