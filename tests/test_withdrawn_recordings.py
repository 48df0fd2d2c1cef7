"""Withdrawn audio stays out however its recording is listed, cut or overlapped."""

import hashlib
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from builders import RATE, audio, buzz, contents, rows, write_clip, write_text

import voxveil
from voxveil.schemas import tables

FAST_OPTIONS = {"method": "mcadams", "skip_audit": True, "workers": 1}
TURNS = ("a,ann,call.wav,0,3", "b,bob,call.wav,2,5", "c,cy,other.wav,,")


def write_table(corpus_directory, *lines):
    text = "\n".join(["utterance_id,speaker_id,path,start,end", *lines, ""])
    return write_text(corpus_directory / "clips.csv", text)


def get_ledger(root):
    return {entry["utterance_id"]: entry for entry in rows(root / "out.work/ledger")}


def get_statuses(root):
    return {utterance_id: entry["status"] for utterance_id, entry in get_ledger(root).items()}


def read_samples(path):
    return soundfile.read(path, dtype="int16")[0]


def assert_first_second_muted(path, unmuted_samples):
    samples = read_samples(path)
    assert unmuted_samples[:RATE].any()
    assert not samples[:RATE].any()
    assert np.array_equal(
        samples[RATE + RATE // 20 + 1 :], unmuted_samples[RATE + RATE // 20 + 1 :]
    )


@pytest.fixture(scope="module")
def completed_job(tmp_path_factory):
    """A release of `TURNS`, in which ann and bob speak at once from 2 s to 3 s."""
    root = tmp_path_factory.mktemp("overlap")
    write_clip(root / "corpus/other.wav", seed=3, seconds=2)
    call = np.pad(buzz(1, 3), (0, 2 * RATE)) + np.pad(buzz(2, 3), (2 * RATE, 0))
    soundfile.write(root / "corpus/call.wav", call, RATE)
    table = write_table(root / "corpus", *TURNS)
    voxveil.sanitize(table, root / "out", max_dropped=0.5, **FAST_OPTIONS)
    return root


@pytest.fixture
def root(completed_job, tmp_path):
    return shutil.copytree(completed_job, tmp_path / "job")


def test_overlapping_turns_of_two_speakers_both_ship(completed_job):
    assert set(get_statuses(completed_job).values()) == {"released"}


def test_withdrawal_mutes_the_overlap_in_the_release_the_staged_audio_and_reruns(
    root, completed_job
):
    table = completed_job / "corpus/clips.csv"
    out, work, ledger = root / "out", root / "out.work", get_ledger(root)
    released_path = out / ledger["b"]["released_path"]
    unmuted_samples = read_samples(released_path)
    result = voxveil.withdraw(out, speaker="ann")
    assert (result.removed, result.muted, result.remaining) == (1, 1, 2)
    assert set(result.released_paths) == {ledger[name]["released_path"] for name in "ab"}
    assert_first_second_muted(released_path, unmuted_samples)
    assert sorted(audio(work).values()) == sorted(audio(out).values())
    assert voxveil.verify(out).clips == 2

    expected = contents(out)
    shutil.rmtree(work / "audio")
    summary = voxveil.sanitize(table, out, **FAST_OPTIONS)
    assert (summary.newly_treated, summary.removed, contents(out)) == (2, 0, expected)
    assert sorted(audio(work).values()) == sorted(audio(out).values())

    write_text(work / "withdrawals.csv", "speaker_id\n")
    assert voxveil.sanitize(table, out, **FAST_OPTIONS).released == 3
    assert np.array_equal(read_samples(released_path), unmuted_samples)


def test_a_work_directory_without_a_segments_table_locates_clips_by_its_manifest(root):
    shutil.rmtree(root / "out.work/segments", ignore_errors=True)  # 0.4.0 wrote none
    result = voxveil.withdraw(root / "out", speaker="ann")
    assert (result.removed, result.muted) == (1, 1)
    recording_sha256 = hashlib.sha256((root / "corpus/call.wav").read_bytes()).hexdigest()
    assert recording_sha256 in result.withdrawals.read_text()


def test_overlap_is_muted_for_a_speaker_who_withdrew_before_the_first_run(completed_job, tmp_path):
    options = {"withdrawals": write_text(tmp_path / "list.csv", "speaker_id\nann\n")}
    options["key"] = completed_job / "out.work/key"
    voxveil.sanitize(completed_job / "corpus/clips.csv", tmp_path / "out", **FAST_OPTIONS | options)
    assert get_statuses(tmp_path) == {"a": "withdrawn", "b": "released", "c": "released"}
    released_path = get_ledger(tmp_path)["b"]["released_path"]
    unmuted_samples = read_samples(completed_job / "out" / released_path)
    assert_first_second_muted(tmp_path / "out" / released_path, unmuted_samples)


def test_an_overlapped_clip_whose_timing_changed_is_removed_whole(root, completed_job):
    # The source is now longer than the treated clip, as after a method that changes the timing.
    out, work, table = root / "out", root / "out.work", completed_job / "corpus/clips.csv"
    for stored in (tables.PROBES, tables.SEGMENTS):
        path = work / stored.name / "table.parquet"
        longer = [
            replace(row, duration_s=row.duration_s + 0.1) for row in stored.read_part(path, "")
        ]
        stored.write_part(path, longer, "")
    expected = {"a": "withdrawn", "b": "withdrawn", "c": "released"}
    assert voxveil.withdraw(out, speaker="ann").removed == 2
    assert (get_statuses(root), len(audio(work))) == (expected, 1)
    assert voxveil.sanitize(table, out, **FAST_OPTIONS).withdrawn == 2
    assert (get_statuses(root), len(audio(work)), len(audio(out))) == (expected, 1, 1)


def test_a_withdrawn_file_stays_out_when_it_is_listed_as_segments(root):
    voxveil.withdraw(root / "out", speaker="cy")
    table = write_table(root / "corpus", *TURNS[:2], "d,x,other.wav,0,1.7", "e,y,other.wav,1.7,2")
    voxveil.ingest(table, root / "out.work", workers=1)
    reasons = [clip["reason"] for clip in rows(root / "out.work/manifest")]
    assert reasons == [None, None, "withdrawn", "withdrawn"]


@pytest.mark.parametrize("list_format", [1, 2])
def test_a_withdrawn_segment_stays_out_when_its_file_is_moved_and_cut_anew(
    completed_job, tmp_path, list_format
):
    """The list is given to a new work directory, which has never seen the old path."""
    corpus = shutil.copytree(completed_job / "corpus", tmp_path / "corpus")
    if list_format == 1:  # as 0.4.0 wrote it
        recording_sha256 = hashlib.sha256((corpus / "call.wav").read_bytes()).hexdigest()
        sha256 = hashlib.sha256(f"{recording_sha256}#t=0.0,3.0&c=".encode()).hexdigest()
        withdrawals = write_text(
            tmp_path / "withdrawals.csv",
            "# voxveil withdrawals, format 1\nspeaker_id,utterance_id,sha256,stretch\n"
            f'ann,a,{sha256},"{corpus}/call.wav#t=0.0,3.0&c="\n',
        )
    else:
        job = shutil.copytree(completed_job, tmp_path / "job")
        withdrawals = voxveil.withdraw(job / "out", speaker="ann").withdrawals
    (corpus / "call.wav").rename(corpus / "moved.wav")
    table = write_table(corpus, "x,1,moved.wav,0.2,2", "y,2,moved.wav,3,5", "z,3,moved.wav,,")
    voxveil.ingest(table, tmp_path / "work", withdrawals=withdrawals, workers=1)
    reasons = [clip["reason"] for clip in rows(tmp_path / "work/manifest")]
    assert reasons == ["withdrawn", None, "withdrawn"]


def test_a_file_that_was_withdrawn_before_ingest_stays_out_after_a_move(tmp_path):
    corpus, work = tmp_path / "corpus", tmp_path / "work"
    for seed, name in enumerate(("whole", "cut", "other")):
        write_clip(corpus / f"{name}.wav", seed)
    table = write_table(corpus, "a,ann,whole.wav,,", "b,ann,cut.wav,0,1", TURNS[2])
    withdrawals = write_text(tmp_path / "list.csv", "speaker_id\nann\n")
    voxveil.ingest(table, work, withdrawals=withdrawals, workers=1)
    for name in ("whole", "cut"):
        (corpus / f"{name}.wav").rename(corpus / f"moved_{name}.wav")
    write_table(corpus, "x,1,moved_whole.wav,,", "y,2,moved_cut.wav,,", TURNS[2])
    assert voxveil.ingest(table, work, workers=1).withdrawn == 2
