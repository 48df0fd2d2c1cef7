"""Training and listening on a real GPU. Skipped where there is none."""

import pkgutil

import builders
import numpy as np
import pytest
import torch

from voxveil import ray_jobs
from voxveil.engines import Engines
from voxveil.keys import Key
from voxveil.methods import PROTECTORS
from voxveil.methods.base import Material
from voxveil.methods.speaker import SpeakerTask
from voxveil.methods.store import load_perturbation, read_record
from voxveil.methods.together import train_together
from voxveil.models.model import Weights, resident
from voxveil.models.registry import PUBLISHED
from voxveil.models.whisper_weights import EarlyEncoder
from voxveil.storage import file_sha256
from voxveil.workspace import Workspace

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(
    ("name", "architecture"),
    [("enkidu", "ge2e"), ("enkidu", "ecapa"), ("enkidu", "campplus"), ("adaptive", "ge2e")],
)
def test_ray_trains_on_the_gpu_and_repeats_its_bytes(tmp_path, name, architecture):
    if architecture == "ge2e":
        weights = PUBLISHED["ge2e"].fetch()
    else:
        path = builders.random_checkpoint(architecture, tmp_path)
        weights = Weights(architecture, architecture, path, file_sha256(path))
    method, clip = PROTECTORS[name], builders.write_clip(tmp_path / "a.wav", seconds=4)
    guide = PUBLISHED["whisper-tiny"].fetch() if method.guided else None
    given = name, method.settings(), (weights,), Key(b""), {file_sha256(clip): str(clip)}, {}
    tasks = [SpeakerTask(tmp_path / file, *given, guide=guide) for file in ("first", "second")]
    work = Workspace(tmp_path, Key(b""))
    outcomes = dict(ray_jobs.run_tasks(tasks, Engines(workers=2), work, "train"))
    assert list(outcomes.values()) == [None, None]
    assert read_record(tmp_path / "first").device == "cuda"
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    speech = builders.buzz()
    assert np.std(load_perturbation(tmp_path / "first").apply(speech) - speech) > 0


@pytest.mark.parametrize("name", ["adaptive", "enkidu"])
def test_a_batch_on_the_gpu_trains_as_each_speaker_does_on_the_cpu(name, readers, monkeypatch):
    monkeypatch.setattr("voxveil.methods.adaptive.training.GOAL", 100)  # one short round will do
    method, clip = PROTECTORS[name], readers[0][3]

    def changes(device, speakers):
        weights = PUBLISHED["ge2e"].fetch()
        guide = EarlyEncoder(PUBLISHED["whisper-tiny"].fetch().path).requires_grad_(False)
        against = {weights: weights.load(device)}, (), (), guide.to(device)
        trainings = [
            pkgutil.resolve_name(method.trainer)(
                Material(readers[speaker][:2], *against),
                method.settings(steps=4),
                np.random.default_rng(speaker),
            )
            for speaker in speakers
        ]
        return [method.load(tensors).apply(clip) - clip for tensors in train_together(trainings)]

    for speaker, found in enumerate(changes("cuda", range(2))):
        (expected,) = changes("cpu", [speaker])
        assert np.std(found - expected) < 0.02 * np.std(expected)


@pytest.mark.parametrize("name", ["ge2e", "whisper-stats", "wav2vec2-stats"])
def test_a_judge_on_the_gpu_gives_the_cpus_embeddings(name, readers):
    weights = PUBLISHED[name].fetch()
    assert resident(weights).device.type == "cuda"
    expected, found = (
        torch.stack([judge.embed(clips[0]).cpu() for clips in readers])
        for judge in (weights.load(), resident(weights))
    )
    assert (found - expected).norm() < 0.01 * (expected - expected.mean(dim=0)).norm()


def test_the_listeners_on_the_gpu_hear_what_they_do_on_the_cpu(readers):
    clip, whisper, mos = (
        readers[0][0],
        *(PUBLISHED[n].fetch() for n in ("whisper-tiny", "distill-mos")),
    )
    text = whisper.load().transcribe(clip, "en")
    assert resident(whisper).transcribe(clip, "en") == text
    words = [f" {word}" for word in text.split()]
    times = (own.time_words(clip, words, "en") for own in (resident(whisper), whisper.load()))
    np.testing.assert_allclose(*times, atol=0.05)
    assert resident(mos).predict(clip) == pytest.approx(mos.load().predict(clip), abs=0.01)
