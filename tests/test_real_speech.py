"""Releases of real corpora, read by other people's loaders."""

import shutil

import numpy as np
import pytest
import soundfile
import torch
from builders import rows
from lhotse import recipes
from pystoi import stoi
from torchaudio.datasets import LIBRISPEECH

import voxveil
from voxveil.audio.files import read_clip
from voxveil.methods.adaptive import AdaptiveSettings
from voxveil.methods.adaptive.filtering import AdaptiveFilter
from voxveil.methods.adaptive.training import train
from voxveil.methods.base import Material
from voxveil.methods.together import train_together
from voxveil.models import listeners
from voxveil.models.model import resident
from voxveil.models.registry import PUBLISHED
from voxveil.models.whisper_weights import EarlyEncoder

QUICK = {"method": "mcadams", "skip_audit": True, "workers": 1}


def released_texts(out):
    return sorted(entry["released_text"] for entry in rows(f"{out}.work/ledger"))


def texts_read_by_lhotse(manifests):
    assert all(recording.load_audio().any() for recording in manifests["recordings"])
    return sorted(segment.text for segment in manifests["supervisions"])


@pytest.fixture(scope="module")
def librispeech(real_corpora, tmp_path_factory):
    """Two speakers, trained in full, under a subset name that torchaudio knows."""
    root = tmp_path_factory.mktemp("librispeech")
    for speaker in sorted(real_corpora.glob("LibriSpeech/*/*/"))[:2]:
        shutil.copytree(speaker, root / "source/dev-clean" / speaker.name)
    key = root / "key"
    key.write_text("07" * 32)
    out = root / "LibriSpeech"
    voxveil.protect(
        root / "source", out, method="enkidu", models="compact", key=key, skip_audit=True, workers=1
    )
    return out


def test_librispeech_opens_in_torchaudio_and_lhotse(librispeech):
    dataset = LIBRISPEECH(librispeech.parent, "dev-clean")
    items = [dataset.get_metadata(index) for index in range(len(dataset))]
    assert len(items) == 40
    assert sorted(item[2] for item in items) == released_texts(librispeech)
    assert all(soundfile.info(librispeech / item[0]).samplerate == item[1] for item in items)
    manifests = recipes.prepare_librispeech(librispeech)["dev-clean"]
    assert texts_read_by_lhotse(manifests) == released_texts(librispeech)


def test_the_surrogate_rejects_unseen_clips_that_stay_intelligible(librispeech, ge2e):
    ledger = rows(f"{librispeech}.work/ledger")
    similarities, intelligibilities = [], []
    for speaker in rows(f"{librispeech}.work/speakers"):
        own = [entry for entry in ledger if entry["speaker_id"] == speaker["speaker_id"]]
        seen = [entry for entry in own if entry["utterance_id"] in speaker["trained_on"]]
        enrolled = ge2e.embed(read_clip(seen[0]["source_path"]))
        for entry in (entry for entry in own if entry not in seen):
            clean = read_clip(entry["source_path"])
            released = read_clip(librispeech / entry["released_path"])
            similarities.append([float(ge2e.embed(clip) @ enrolled) for clip in (clean, released)])
            intelligibilities.append(stoi(clean, released, 16_000))
    accepted = (np.array(similarities) >= 0.7).mean(axis=0)  # below GE2E's EER point of 0.74
    assert len(similarities) == 12
    assert accepted[0] >= 0.9
    assert accepted[1] <= 0.1
    assert np.mean(intelligibilities) >= 0.7


def test_common_voice_opens_in_lhotse(real_corpora, tmp_path):
    source, out = real_corpora / "common_voice/fr", tmp_path / "release/fr"
    (tmp_path / "fr").mkdir()
    (tmp_path / "fr/clips").symlink_to(source / "clips")
    lines = (source / "validated.tsv").read_bytes().split(b"\n")
    (tmp_path / "fr/validated.tsv").write_bytes(b"\n".join(lines[:7]))
    assert voxveil.sanitize(tmp_path / "fr", out, **QUICK).released == 6
    manifests = recipes.prepare_commonvoice(out.parent, tmp_path / "lhotse", "fr", ["validated"])
    assert texts_read_by_lhotse(manifests["fr"]["validated"]) == released_texts(out)


def test_aishell_opens_in_lhotse(real_corpora, tmp_path):
    # lhotse's recipe needs a speaker in each of the three splits.
    source, out = tmp_path / "source", tmp_path / "release/data_aishell"
    shutil.copytree(real_corpora / "data_aishell/transcript", source / "transcript")
    clips = sorted(real_corpora.glob("data_aishell/wav/*/*/*.wav"))
    for clip, split in zip(clips[::30], ("train", "dev", "test"), strict=True):
        folder = source / "wav" / split / clip.parent.name
        folder.mkdir(parents=True)
        shutil.copy(clip, folder)
    assert voxveil.sanitize(source, out, keep_speakers=True, **QUICK).released == 3
    splits = recipes.prepare_aishell(out.parent).values()
    assert sorted(t for s in splits for t in texts_read_by_lhotse(s)) == released_texts(out)


def test_the_recogniser_goes_on_after_a_pause(real_corpora):
    """This reader waits after the chapter's title."""
    (path,) = real_corpora.glob("LibriSpeech/*/1088/134318/1088-134318-0000.flac")
    heard = resident(PUBLISHED["whisper-base"].fetch()).transcribe(read_clip(path), "en")
    assert all(
        words in heard.lower() for words in ("chapter", "pillows", "train of thought", "far away")
    )


def test_the_recogniser_goes_on_after_it_loops(real_corpora, monkeypatch):
    """Which sounds make Whisper loop differs between CPUs, so here any long clip does."""
    (path,) = real_corpora.glob("LibriSpeech/*/2416/152139/2416-152139-0007.flac")
    clip, real = read_clip(path), listeners.transcribe
    loop = {"text": "S" + "s" * 400, "segments": [{"tokens": [0] * 190, "compression_ratio": 25}]}
    monkeypatch.setattr(
        listeners,
        "transcribe",
        lambda model, part, **how: loop if len(part) == len(clip) else real(model, part, **how),
    )
    heard = resident(PUBLISHED["whisper-base"].fetch()).transcribe(clip, "en")
    assert all(words in heard.lower() for words in ("his hand", "shoulder", "edge of the desk"))


def test_a_speaker_with_only_one_stranger_is_protected_and_not_dropped(real_corpora, ge2e):
    own, other = (
        [read_clip(path) for path in sorted(folder.glob("*.wav"))[:32]]
        for folder in sorted(real_corpora.glob("data_aishell/wav/*/*"))[:2]
    )
    guide = EarlyEncoder(PUBLISHED["whisper-tiny"].fetch().path, 1).requires_grad_(False)
    model = PUBLISHED["ge2e"]
    material = Material(own[:28], {model.fetch(): ge2e}, own[28:], [other[:3]], guide)
    (tensors,) = train_together([train(material, AdaptiveSettings(), np.random.default_rng(0))])
    voice = torch.nn.functional.normalize(sum(map(ge2e.embed, own[:8])), dim=0)
    scores = [ge2e.embed(AdaptiveFilter(tensors).apply(clip)) @ voice for clip in own[28:]]
    assert np.mean(scores) < model.calibration.strict
