"""Each attack undoes the kind of treatment that it is meant for."""

import numpy as np
import pytest
from builders import RATE
from scipy import signal

from voxveil.attacks import run_attack
from voxveil.attacks.case import Case
from voxveil.attacks.purifier import train_purifier
from voxveil.attacks.subtraction import find_period
from voxveil.audio.files import read_clip
from voxveil.audio.spectra import log_envelope, stft
from voxveil.audio.warps import warp_envelope
from voxveil.audit.signals import stoi_and_snr


@pytest.fixture(scope="module")
def speech(real_corpora):
    """Eight clips each of two speakers."""
    speakers = sorted(real_corpora.glob("LibriSpeech/*/*/"))[2:4]
    return [[read_clip(p)[: 9 * RATE] for p in sorted(s.rglob("*.flac"))[1:9]] for s in speakers]


def attack(name, treated, originals=(), embed=None, purifiers=()):
    return run_attack(name, Case(treated[:2], treated[2:], originals[:2], embed, purifiers))[0]


def snr(clean, other):
    return 10 * np.log10(clean.var() / (other - clean).var())


def spectral_distance(clean, other):
    gap = log_envelope(stft(other)) - log_envelope(stft(clean))
    return np.abs(gap - gap.mean()).mean()


def muffled(clip):
    return signal.lfilter([0.2], [1, -0.8], clip).astype(np.float32)


@pytest.mark.parametrize(("period", "shifted"), [(61_440, False), (15_360, False), (23_457, True)])
def test_subtraction_finds_the_period_and_each_clips_offset_unaided(speech, period, shifted):
    random = np.random.default_rng(0)
    pattern = random.standard_normal(period, np.float32)
    treated = [
        clip
        + 0.5
        * clip.std()
        * np.resize(np.roll(pattern, random.integers(period) * shifted), len(clip))
        for clip in speech[0]
    ]
    assert snr(speech[0][0], treated[0]) < 7
    assert snr(speech[0][0], attack("subtraction", treated)) > 20


def test_subtraction_is_not_misled_by_a_part_of_the_pattern_that_repeats_sooner(speech):
    whole, brief = np.random.default_rng(0).standard_normal((2, 61_440), np.float32)
    pattern = 0.15 * whole + 0.4 * np.resize(brief[:1024], len(whole))
    treated = [clip + clip.std() * np.resize(pattern, len(clip)) for clip in speech[0]]
    assert snr(speech[0][0], attack("subtraction", treated)) > 22


def test_the_period_is_found_in_clips_that_barely_repeat_it():
    random = np.random.default_rng(0)
    whole, brief = random.standard_normal((2, 61_440))
    pattern = 0.33 * whole + 0.67 * np.resize(brief[:1024], len(whole))
    clips = [np.resize(pattern, 70_000) + 0.67 * random.standard_normal(70_000) for _ in range(6)]
    assert find_period(clips) == 61_440


def test_subtraction_needs_no_repeat_within_a_clip(speech):
    clips = [clip[: 3 * RATE] for clip in speech[0]]
    pattern = np.random.default_rng(0).standard_normal(3 * RATE, np.float32)
    treated = [clip + 0.5 * clip.std() * pattern[: len(clip)] for clip in clips]
    assert snr(clips[0], attack("subtraction", treated)) > 12


def test_the_equaliser_undoes_a_fixed_filter(speech):
    clean, treated = speech[0][0], [muffled(clip) for clip in speech[0]]
    restored = attack("equalising", treated, speech[0])
    assert spectral_distance(clean, restored) < 0.2 * spectral_distance(clean, treated[0])


@pytest.mark.parametrize("alpha", [-0.09, 0.09])
def test_the_warp_search_undoes_a_warp(speech, ge2e, alpha):
    treated = [warp_envelope(clip, alpha) for clip in speech[0][:2]]
    restored = attack("warp_search", treated, speech[0], lambda clip: ge2e.embed(clip).numpy())
    clean = speech[0][0]
    assert spectral_distance(clean, restored) < 0.7 * spectral_distance(clean, treated[0])


def test_a_purifier_trained_on_another_speaker_undoes_the_method(speech):
    purifier = train_purifier([muffled(clip) for clip in speech[1]], speech[1])
    clean, treated = speech[0][0], muffled(speech[0][0])
    restored = attack("purifier", [treated], purifiers=[purifier.restore])
    assert spectral_distance(clean, restored) < 0.5 * spectral_distance(clean, treated)


def test_the_papers_attacks_remove_what_they_should_and_keep_the_words(speech):
    clean = speech[0][0]
    hissing = clean + clean.std() * np.random.default_rng(0).normal(0, 0.3, len(clean)).astype("f")
    assert len(np.unique(attack("quantisation", [clean]))) <= 255
    assert np.abs(stft(attack("resampling", [hissing])))[140:, 5:-5].max() < 1e-2
    assert snr(clean, attack("wiener", [hissing])) > snr(clean, hissing) + 3
    stoi, phase_kept = stoi_and_snr(clean, attack("mel_inversion", [clean]))
    assert stoi > 0.9
    assert phase_kept < 3


def test_the_noise_control_is_as_strong_as_the_treatment(speech):
    clean, treated = speech[0][0], muffled(speech[0][0])
    control = attack("noise", [treated], [clean])
    assert snr(clean, control) == pytest.approx(snr(clean, treated), abs=0.2)
