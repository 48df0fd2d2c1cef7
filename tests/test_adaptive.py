"""The adaptive method: its filter, its training, and who it is trained for."""

import builders
import numpy as np
import pytest
import soundfile
import torch
from builders import RATE, buzz, rows
from hypothesis import given
from hypothesis import strategies as st
from pystoi import stoi

import voxveil
from voxveil import Protector, Stream, VoxveilError
from voxveil.attacks import run_attack
from voxveil.attacks.case import Case
from voxveil.audio.intelligibility import estimate_stoi
from voxveil.audio.levels import speech_level
from voxveil.methods import adaptive
from voxveil.methods.adaptive import AdaptiveFilter, AdaptiveSettings, training
from voxveil.methods.adaptive.shaper import analyse, draw_shaper, powers_of
from voxveil.methods.adaptive.shaping import FFT_SIZE, HOP, REACH, log_gains
from voxveil.methods.base import Material
from voxveil.methods.store import Record, save_perturbation
from voxveil.methods.together import train_together
from voxveil.models.registry import PUBLISHED
from voxveil.models.selection import select_models
from voxveil.models.whisper_weights import EarlyEncoder
from voxveil.workflow import training as training_stage


def noisy_buzz(seed=0, seconds=2):
    clip = buzz(seed, seconds)
    return clip + 0.003 * np.random.default_rng(seed).standard_normal(len(clip), np.float32)


def untrained(seed=0):
    clips = [torch.from_numpy(noisy_buzz() / speech_level(noisy_buzz()))]
    shaper = draw_shaper(clips, np.random.default_rng(seed))
    return shaper, shaper.tensors(clips) | {"speech_level": np.array([0.05], np.float32)}


@pytest.fixture(scope="module")
def deployed():
    return AdaptiveFilter(untrained()[1])


def test_deployment_computes_what_training_saw():
    shaper, tensors = untrained()
    clip = noisy_buzz(1)
    level = speech_level(clip)
    spectra = analyse(torch.from_numpy(clip / level))
    parts = shaper.fixed | {name: torch.from_numpy(tensor) for name, tensor in tensors.items()}
    trained = level * shaper.synthesise(spectra, log_gains(powers_of(spectra), parts, torch))
    applied = AdaptiveFilter(tensors).apply(clip)[REACH * HOP :][: len(trained)]
    inner = slice(FFT_SIZE, -FFT_SIZE)
    np.testing.assert_allclose(applied[inner], trained[inner], atol=1e-4)


@given(
    st.lists(st.integers(0, 90_000), max_size=8),
    st.integers(1, 80_000),
    st.sampled_from([None, 0.1]),
)
def test_a_stream_keeps_every_sample_however_it_is_cut_and_lags_under_100_ms(
    deployed, cuts, length, level
):
    samples, given_so_far, pieces = noisy_buzz(seconds=5)[:length], 0, []
    stream, whole = Stream(deployed, RATE, level), Stream(deployed, RATE, level)
    for chunk in np.split(samples, sorted(cuts)):
        pieces.append(stream.push(chunk))
        given_so_far += len(chunk)
        assert given_so_far - sum(map(len, pieces)) < RATE // 10
    expected = np.concatenate([whole.push(samples), whole.flush()])
    assert len(expected) == length
    np.testing.assert_allclose(np.concatenate([*pieces, stream.flush()]), expected, atol=1e-5)


@given(st.floats(0.01, 3))
def test_a_recordings_level_changes_nothing_but_the_level(deployed, gain):
    clip = noisy_buzz()
    np.testing.assert_allclose(deployed.apply(gain * clip) / gain, deployed.apply(clip), atol=1e-4)


def test_digital_silence_stays_silent_and_finite(deployed):
    treated = deployed.apply(np.concatenate([np.zeros(RATE, np.float32), noisy_buzz()]))
    assert np.isfinite(treated).all()
    assert not treated[: RATE - FFT_SIZE].any()


def test_another_key_gives_another_transform():
    first, again, other = (AdaptiveFilter(untrained(k)[1]).apply(noisy_buzz()) for k in (1, 1, 2))
    assert np.array_equal(first, again)
    assert np.std(first - other) > 0.3 * first.std()


def test_the_differentiable_stoi_follows_pystoi(readers):
    for number, (clean, *_) in enumerate(readers[:3]):
        noise = np.random.default_rng(0).standard_normal(len(clean), np.float32)
        noisy = clean + 0.1 * 3**number * clean.std() * noise
        estimate = estimate_stoi(torch.from_numpy(clean), torch.from_numpy(noisy))
        assert float(estimate) == pytest.approx(stoi(clean, noisy, RATE), abs=0.01)


@pytest.mark.parametrize("spoken", [2000, 5000, 20_000])
def test_stoi_in_a_batch_leaves_out_each_rows_own_silence(spoken):
    clean = torch.from_numpy(np.stack([noisy_buzz(0), noisy_buzz(1)]))
    clean[0, spoken:] = 0
    noise = np.random.default_rng(0).standard_normal(clean.shape, np.float32)
    treated = (clean + 0.03 * torch.from_numpy(noise)).requires_grad_()
    scores = estimate_stoi(clean, treated)
    cut = estimate_stoi(clean[0, : spoken + 410], treated[0, : spoken + 410])
    torch.testing.assert_close(scores, torch.stack([cut, estimate_stoi(clean[1], treated[1])]))
    scores.sum().backward()
    assert treated.grad.isfinite().all()
    assert not treated.grad[0, spoken + 410 :].any()


def test_the_matched_control_has_the_releases_stoi(readers, deployed):
    clean = readers[0][0]
    released = deployed.apply(clean)
    (noisy,) = run_attack("matched_noise", Case([released], [], [clean], None, []))
    assert stoi(clean, noisy, RATE) == pytest.approx(stoi(clean, released, RATE), abs=0.005)


def test_training_hides_unseen_clips_and_neither_subtraction_nor_equalising_undoes_it(
    readers, ge2e
):
    surrogates = [model.fetch() for model in select_models("compact")["surrogates"]]
    guide = EarlyEncoder(PUBLISHED["whisper-tiny"].fetch().path).requires_grad_(False)
    own, strangers = readers[0], [clips[:3] for clips in readers[1:]]
    material = Material(own[:3], {w: w.load() for w in surrogates}, own[3:4], strangers, guide)
    (tensors,) = train_together(
        [training.train(material, AdaptiveSettings(), np.random.default_rng(0))]
    )
    released = [AdaptiveFilter(tensors).apply(clip) for clip in own]
    case = Case(released[4:], released[:4], own[4:], None, [])
    voice, threshold = ge2e.embed(own[0]), PUBLISHED["ge2e"].calibration.strict
    assert all(ge2e.embed(clip) @ voice > threshold for clip in own[4:])
    for clips in (released[4:], run_attack("subtraction", case), run_attack("equalising", case)):
        assert all(ge2e.embed(clip) @ voice < threshold for clip in clips)
    assert min(stoi(*pair, RATE) for pair in zip(own[4:], released[4:], strict=True)) > 0.92


def test_a_speaker_who_falls_short_is_dropped_and_not_trained_again(readers, tmp_path, monkeypatch):
    trained = []

    def run_here(tasks, *where):
        for task in tasks:
            trained.append(task.run())
            yield task.destination, None

    monkeypatch.setattr(training_stage.ray_jobs, "run_tasks", run_here)
    monkeypatch.setattr(training, "LEARNING_RATE", 0)  # even four steps would fool GE2E
    monkeypatch.setattr(torch, "use_deterministic_algorithms", lambda *_, **__: None)
    (tmp_path / "corpus/ann").mkdir(parents=True)
    for number, clip in enumerate(readers[0][:4]):
        soundfile.write(tmp_path / f"corpus/ann/{number}.wav", clip, RATE)
    key = builders.write_text(tmp_path / "key", "07" * 32)
    options = {"models": "compact", "steps": 1, "strength": 3, "skip_audit": True, "key": key}
    for _ in range(2):
        with pytest.raises(VoxveilError, match=r"no usable clip.*still knew the speaker"):
            voxveil.protect(tmp_path / "corpus", tmp_path / "out", workers=1, **options)
    assert len(trained) == 1
    assert not (tmp_path / "out").exists()
    (stored,) = tmp_path.glob("out.work/perturbations/*/*")
    with pytest.raises(VoxveilError, match="holds no perturbation"):
        Protector(stored)


def test_a_network_for_a_few_clips_is_never_used_on_later_ones(tmp_path, monkeypatch):
    trained = []

    def store_untrained(tasks, *where):
        for task in tasks:
            trained.append(len(task.training) + len(task.held_out))
            clips = list(task.training), list(task.held_out)
            record = Record(
                "adaptive", adaptive.METHOD.version, {}, [], "cpu", *clips, None, None, not clips[1]
            )
            save_perturbation(task.destination, untrained(len(trained))[1], record)
            yield task.destination, None

    monkeypatch.setattr(training_stage.ray_jobs, "run_tasks", store_untrained)
    for clips in (2, 6, 7):
        corpus = builders.folders(tmp_path / "corpus", ["ann"], clips)
        voxveil.protect(corpus, tmp_path / "out", models="compact", skip_audit=True, workers=1)
        if clips == 2:
            with pytest.warns(UserWarning, match="protected in those alone"):
                Protector.load(tmp_path / "out.work")
    assert trained == [2, 4]
    used = [copy["perturbation"] for copy in rows(tmp_path / "out.work/published")]
    assert sorted(map(used.count, set(used))) == [2, 5]
