"""Work directories whose results came from a decoder that misread some files."""

import dataclasses
import json
import struct

import numpy as np
import pytest
import soundfile
from builders import RATE, audio, buzz, rows, write_clip

import voxveil
from voxveil.pipelines import sharding
from voxveil.schemas.tables import PROBES
from voxveil.storage import file_status
from voxveil.workflow import publishing

OPTIONS = {"method": "mcadams", "skip_audit": True, "workers": 1, "max_dropped": 1}


def run_pipeline_in_process(generator, arguments, log):
    step, shards, work, *_ = arguments
    return [step.process_shard(shard, work, False) for shard in shards]


def decode_as_version_1(source):
    yield soundfile.read(source, dtype="float32", always_2d=True)[0].mean(axis=1)


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(sharding, "run_in_child", run_pipeline_in_process)
    directory = tmp_path / "corpus/ann"
    write_clip(directory / "intact.wav", seconds=2)
    data = write_clip(directory / "truncated.wav", seed=1, seconds=3).read_bytes()
    (directory / "truncated.wav").write_bytes(data[:40] + struct.pack("<I", 2 * RATE) + data[44:])
    soundfile.write(directory / "inverted.wav", np.c_[buzz(2), -0.95 * buzz(2)], RATE)
    return directory.parent


def sanitize_with_version_1(corpus, output_directory, *, is_published):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("voxveil.audio.files._decoded", decode_as_version_1)
        if is_published:
            voxveil.sanitize(corpus, output_directory, **OPTIONS)
        else:
            patch.setattr(publishing, "publish_release", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                voxveil.sanitize(corpus, output_directory, **OPTIONS)
    work = output_directory.with_suffix(".work")
    probes = [
        dataclasses.replace(probe, stamp=file_status(probe.source_path).stamp)
        for probe in PROBES.read(work / "probes", "test")
    ]
    PROBES.write(work / "probes", probes, "test")


def assert_release_is_complete(output_directory):
    clips = {
        row["utterance_id"]: soundfile.read(output_directory / row["released_path"])[0]
        for row in rows(output_directory.with_suffix(".work") / "ledger")
    }
    assert len(clips["ann/truncated"]) == 3 * RATE
    assert clips["ann/inverted"].std() > 0.3 * buzz(2).std()


def test_unpublished_audio_of_misread_files_is_made_again(corpus, tmp_path):
    sanitize_with_version_1(corpus, tmp_path / "out", is_published=False)
    summary = voxveil.sanitize(corpus, tmp_path / "out", **OPTIONS)
    assert (summary.newly_decoded, summary.newly_treated) == (3, 2)
    assert_release_is_complete(tmp_path / "out")


def test_published_audio_of_misread_files_is_frozen_until_replace(corpus, tmp_path, caplog):
    sanitize_with_version_1(corpus, output_directory := tmp_path / "out", is_published=True)
    published = audio(output_directory)
    assert voxveil.sanitize(corpus, output_directory, **OPTIONS).newly_treated == 0
    assert audio(output_directory) == published
    assert "2 published clips were made from files" in caplog.text
    assert voxveil.sanitize(corpus, output_directory, replace=True, **OPTIONS).newly_treated == 2
    assert_release_is_complete(output_directory)
    assert json.loads((output_directory / "release.json").read_text())["replaced"] == 2
