"""Corpora, work folders and releases in an object store."""

import dataclasses
import time

import builders
import pytest
from builders import contents, write_text
from stores import download, upload

import voxveil
from voxveil import InputError, VoxveilError, locks
from voxveil.buckets import as_path, put
from voxveil.corpora import open_corpus
from voxveil.storage import write_atomically


@pytest.mark.parametrize("layout", ["librispeech", "common_voice", "aishell", "kaldi", "table"])
def test_a_bucket_lists_as_a_folder_does(store, tmp_path, layout):
    inside = getattr(builders, layout)(tmp_path).relative_to(tmp_path)
    bucket = upload(tmp_path, f"s3://corpus/{layout}")
    local = open_corpus(tmp_path / inside).clips
    expected = [
        dataclasses.replace(c, file=str(bucket / c.path.relative_to(tmp_path))) for c in local
    ]
    assert open_corpus((bucket / inside).resolve()).clips == expected


def test_a_failed_request_does_not_pass_for_a_missing_file(store, tmp_path, monkeypatch):
    bucket = upload(builders.kaldi(tmp_path), "s3://corpus/refused")
    monkeypatch.setattr(store, "refuses", lambda method, path: path.endswith("wav.scp"))
    with pytest.raises(OSError, match=r"The store failed at .*wav\.scp"):
        open_corpus(bucket)


def test_a_release_that_is_stopped_halfway_fails_verify_and_is_then_finished(store, tmp_path):
    corpus, out = builders.folders(tmp_path / "corpus"), "s3://releases/stopped"
    builders.write_clip(corpus / "bob/a #1 [é]?::.wav", seed=8)
    options = {"method": "mcadams", "skip_audit": True, "workers": 1}
    options["key"] = write_text(tmp_path / "key", "07" * 32)
    voxveil.sanitize(corpus, tmp_path / "out", **options)
    source, options["work"] = upload(corpus, "s3://corpus/stopped"), "s3://private/stopped"

    store.refuses = lambda method, path: method == "PUT" and path.endswith("/release.json")
    with pytest.raises(OSError, match="The store failed"):
        voxveil.sanitize(source, out, **options)
    store.refuses = lambda method, path: False
    with pytest.raises(VoxveilError, match="SHA256SUMS is missing"):
        voxveil.verify(out)
    assert voxveil.sanitize(source, out, **options).newly_treated == 0
    assert download(out) == contents(tmp_path / "out")
    assert voxveil.sanitize(source, out, **options).unchanged

    withdrawal, written = {"speaker": "ann", "work": options["work"], "key": options["key"]}, []
    store.refuses = lambda method, path: method == "PUT" and path.endswith("/manifest.parquet")
    with pytest.raises(OSError, match="The store failed"):
        voxveil.withdraw(out, **withdrawal)
    store.refuses = lambda method, path: method == "PUT" and written.append(path)
    voxveil.withdraw(out, **withdrawal)
    voxveil.withdraw(tmp_path / "out", speaker="ann", key=options["key"])
    assert download(out) == contents(tmp_path / "out")
    assert (
        voxveil.verify(out).clips == sum(".wav" in name for name in download(options["work"])) == 4
    )
    assert not [path for path in written if path.endswith(".wav")]

    write_atomically(as_path(out) / "notes.txt", b"theirs")
    with pytest.raises(InputError, match=r"would lose.*notes\.txt"):
        voxveil.sanitize(source, out, **options)
    with pytest.raises(InputError, match="Cannot list s3://nowhere"):
        voxveil.sanitize(source, "s3://nowhere/out", **options)


def test_one_run_holds_a_work_folder_until_it_ends_or_falls_silent(store, monkeypatch):
    root = as_path("s3://private/locked")
    with locks.held(root):
        (lease,) = (root / locks.FOLDER).glob("0*")
    with pytest.raises(FileExistsError):
        put(lease, b"a rival's", only_if_absent=True)
    with locks.held(root) as confirm:
        with pytest.raises(InputError, match="Another run"), locks.held(root):
            pass
        confirm()
        monkeypatch.setattr(locks, "LEASE_SECONDS", 1)
        time.sleep(1.1)
        with locks.held(root), pytest.raises(VoxveilError, match=r"another has taken"):
            confirm()
