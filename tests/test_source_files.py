"""Only files of the corpus are sources: no link, FIFO or file of the work directory."""

import os
import shutil

import builders
import pytest
from builders import write_clip, write_text

from voxveil.corpora import open_corpus
from voxveil.errors import InputError
from voxveil.settings import Settings
from voxveil.workflow.starting import open_source
from voxveil.workspace import open_workspace


def replace_with_link(path, target):
    path.unlink(missing_ok=True)
    path.symlink_to(target)


@pytest.mark.parametrize("corpus_name", ["corpus", "corpus/ann/a.wav"])
@pytest.mark.parametrize("kind", ["link", "link of the same name", "fifo"])
def test_a_sidecar_that_is_no_file_of_the_corpus_is_not_read(tmp_path, caplog, corpus_name, kind):
    sidecar = write_clip(tmp_path / "corpus/ann/a.wav").with_suffix(".txt")
    if kind == "fifo":
        os.mkfifo(sidecar)
    else:
        sidecar.symlink_to(
            write_text(tmp_path / ("b.txt" if kind == "link" else "a.txt"), "Secret")
        )
    assert [clip.text for clip in open_corpus(tmp_path / corpus_name).clips] == [None]
    assert "not a regular file inside the corpus" in caplog.text


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (builders.librispeech, "dev-clean/19/198/19-198.trans.txt"),
        (builders.aishell, "transcript/aishell_transcript_v0.8.txt"),
        (builders.kaldi, "text"),
    ],
)
def test_a_transcript_file_that_links_outside_is_refused(tmp_path, build, name):
    path = build(tmp_path / "corpus") / name
    replace_with_link(path, shutil.copy(path, tmp_path))
    with pytest.raises(InputError, match="not a regular file inside the corpus"):
        open_corpus(tmp_path / "corpus")


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (builders.librispeech, "SPEAKERS.TXT"),
        (builders.common_voice, "dev.tsv"),
        (builders.kaldi, "utt2spk"),
    ],
)
def test_a_fifo_is_refused_unopened(tmp_path, build, name):
    (path := build(tmp_path) / name).unlink(missing_ok=True)
    os.mkfifo(path)
    with pytest.raises(InputError, match="not a regular file"):
        open_corpus(tmp_path)


def build_folders_with_sidecars(root):
    for path in builders.folders(root).rglob("*.wav"):
        write_text(path.with_suffix(".txt"), "Words")
    return root


@pytest.mark.parametrize(
    "build", [build_folders_with_sidecars, builders.librispeech, builders.aishell, builders.kaldi]
)
def test_a_tree_of_links_reads_as_its_original(tmp_path, build):
    original = build(tmp_path / "original")
    mirror = shutil.copytree(original, tmp_path / "mirror", copy_function=os.symlink)
    clips = open_source(Settings.of(corpus=mirror, out=tmp_path / "out")).clips
    assert [clip.text for clip in clips] == [clip.text for clip in open_corpus(original).clips]
    assert clips[0].text


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("work/key", "ann/take0.txt"),
        ("work/audio/a.wav", "ann/a.wav"),
        ("own.key", "bob/take0.txt"),
    ],
)
def test_no_link_makes_a_private_file_a_source(tmp_path, make_link, target, name):
    corpus, work = builders.folders(tmp_path / "corpus"), tmp_path / "work"
    with open_workspace(work, None):
        write_clip(work / "audio/a.wav")
    key = shutil.copy(work / "key", tmp_path / "own.key")
    make_link(tmp_path / target, corpus / name)
    with pytest.raises(InputError, match=f"work folder.*{name}"):
        open_source(Settings.of(corpus=corpus, work=work, key=key))


def test_a_relative_path_into_the_work_directory_is_refused(tmp_path):
    with open_workspace(tmp_path / "work", None):
        write_clip(tmp_path / "work/audio/a.wav")
    table = write_text(tmp_path / "corpus/clips.csv", "path,speaker\n../work/audio/a.wav,s")
    with pytest.raises(InputError, match="work folder"):
        open_source(Settings.of(corpus=table, work=tmp_path / "work"))
