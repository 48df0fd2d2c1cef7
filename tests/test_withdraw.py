"""Withdrawing from a release, and verifying one."""

import hashlib
import json
import shutil

import builders
import pyarrow.parquet as pq
import pytest
from builders import audio, cli, contents, rows, write_text
from hypothesis import given
from hypothesis import strategies as st

import voxveil
from voxveil import InputError, VoxveilError
from voxveil.release.withdrawals import Entry, Withdrawals, encode_speaker_ids, read_list

MCADAMS = {"method": "mcadams", "skip_audit": True, "workers": 1}


def paths_of(work, speaker):
    return sorted(e["released_path"] for e in rows(work / "ledger") if e["speaker_id"] == speaker)


def as_format_1(job):
    """As voxveil 0.2 left them."""
    added = {
        "manifest": ["start_s", "end_s", "channel"],
        "published": ["speaker_id", "released_path"],
    }
    for name, columns in added.items():
        table = pq.read_table(path := job.work / name / "table.parquet").drop_columns(columns)
        pq.write_table(table.replace_schema_metadata({"voxveil.format": "1"}), path)
    about = json.loads((job.out / "release.json").read_text())
    for name in ("words_replaced", "withdrawn", "kept_columns", "singles_out", "licence", "credit"):
        del about[name]
    rewrite(job.out, "release.json", json.dumps(about).encode())


def rewrite(out, name, data):
    """With a checksum to match."""
    old, new = (hashlib.sha256(own).hexdigest() for own in ((out / name).read_bytes(), data))
    (out / name).write_bytes(data)
    write_text(out / "SHA256SUMS", (out / "SHA256SUMS").read_text().replace(old, new))


def test_a_speaker_leaves_the_release_and_the_work_folder_and_never_returns(editable):
    out, work = editable.out, editable.work
    as_format_1(editable)
    before, theirs = audio(out), paths_of(work, "ann")
    for name in ("audit/report.html", "audit-cache/audio/a.wav", "audio/ab/unknown.wav"):
        write_text(work / name, "ann's voice")
    hidden = editable.corpus.rename(editable.corpus.with_name("away"))
    run = cli("withdraw", out, "--speaker", "ann")
    assert run.stdout.splitlines()[-3:] == theirs, run.stderr
    left = {name: data for name, data in before.items() if name not in theirs}
    assert audio(out) == left
    assert sorted(audio(work).values()) == sorted(left.values())
    assert not (work / "audit/report.html").exists()
    assert len(list(work.glob("perturbations/*/*"))) == len(rows(work / "speakers")) == 1
    assert [e["status"] for e in rows(work / "ledger")] == ["withdrawn"] * 3 + ["released"] * 3
    assert theirs[0].partition("/")[0] not in str(contents(out)) + str(
        rows(out / "manifest.parquet")
    )
    assert "3 released, 0 dropped and 3 withdrawn, of 6" in (out / "DATA_CARD.md").read_text()
    assert voxveil.verify(out).clips == 3
    again = voxveil.withdraw(out, speaker=theirs[0].partition("/")[0])
    assert (again.removed, again.released_paths) == (0, theirs)

    withdrawn = contents(out)
    hidden.rename(editable.corpus)
    assert editable.run().newly_treated == 0
    assert contents(out) == withdrawn
    builders.write_clip(editable.corpus / "ann/new.wav", seed=9)
    (editable.corpus / "ann/take0.wav").rename(editable.corpus / "bob/renamed.wav")
    summary = editable.run()
    assert (summary.withdrawn, summary.newly_trained, audio(out)) == (4, 0, left)

    (work / "withdrawals.csv").unlink()
    with pytest.raises(InputError, match="would come back"):
        editable.run()


def test_a_clip_leaves_by_its_released_name_and_the_rest_keep_their_bytes(resumed):
    before, (first, *_) = audio(resumed.out), paths_of(resumed.work, "bob")
    for options, message in (
        ({"speaker": ["ann", "cy"]}, "never seen cy"),
        ({"speaker": "ANN"}, "ANN for ann"),
        ({}, "Say what to withdraw"),
    ):
        with pytest.raises(InputError, match=message):
            voxveil.withdraw(resumed.out, **options)
    assert audio(resumed.out) == before
    assert voxveil.withdraw(resumed.out, clip=first).released_paths == [first]
    del before[first]
    assert (resumed.run().released, audio(resumed.out)) == (5, before)
    assert voxveil.withdraw(resumed.out, speaker=["ann", "bob"]).remaining == 0
    assert voxveil.verify(resumed.out).clips == 0
    assert not audio(resumed.work)
    assert not list(resumed.work.glob("perturbations/*/*"))


def test_a_list_holds_though_the_job_that_reads_it_fails(resumed, tmp_path):
    listed = write_text(tmp_path / "list.txt", "ann\nsomebody else\nbob/take0.wav\n")
    with pytest.raises(InputError, match="--replace"):
        resumed.run(withdrawals=listed, noise_level=0.6)
    assert len(audio(resumed.out)) == len(audio(resumed.work)) == 2

    options = {"withdrawals": resumed.work / "withdrawals.csv", "workers": 1}
    other = voxveil.ingest(resumed.corpus, tmp_path / "other", **options)
    assert (other.withdrawn, other.newly_decoded) == (4, 2)


def test_kept_columns_and_unlinked_labels_survive_a_withdrawal(tmp_path):
    corpus, out = builders.common_voice(tmp_path / "corpus"), tmp_path / "out"
    voxveil.sanitize(corpus, out, keep_columns="gender", **MCADAMS)
    label = next(r["speaker_id"] for r in rows(out / "manifest.parquet") if r["text"] == "Un.")
    assert voxveil.withdraw(out, speaker=label).removed == 2
    _, row = (out / "validated.tsv").read_text().splitlines()
    assert row.split("\t")[2:7] == ["Deux.", "", "", "", "female"]
    assert voxveil.verify(out).clips == 1
    assert "Trois" not in str([rows(path) for path in tmp_path.glob("out.work/*/*.parquet")])


@pytest.fixture(scope="module")
def meeting(tmp_path_factory):
    """Clips 1 to 4 of speakers 1 to 3, cut from one file. Clip 2 lies inside clip 1."""
    root = tmp_path_factory.mktemp("meeting")
    builders.write_clip(root / "all.wav", seconds=9)
    lines = "1,1,0,4\n2,3,1,3\n3,2,5,7\n4,2,7,9\n".replace("\n", ",all.wav\n")
    table = write_text(root / "t.csv", f"id,spk_id,start,end,wav\n{lines}")
    voxveil.sanitize(table, root / "out", keep_speakers=True, **MCADAMS)
    return root


def copy_of(meeting, tmp_path):
    shutil.copytree(meeting / "out.work", tmp_path / "out.work")
    return shutil.copytree(meeting / "out", tmp_path / "out")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty, as a failed export"),
        ("3", "3 is both a speaker and a clip"),
        ("speaker,utt\n1,4", "clip 4 is not the speaker 1's"),
        ("id,speaker\n4,2", "could name clips"),
        ("speaker,who\n,ann", "line 2: it has no speaker_id"),
        ("speaker\n9", "never seen 9"),
        ("speaker\n2.0", "2.0 for 2"),
    ],
)
def test_a_list_that_could_take_out_the_wrong_person_is_refused(meeting, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        voxveil.withdraw(meeting / "out", withdrawals=write_text(tmp_path / "list.csv", text))
    assert not (meeting / "out.work/withdrawals.csv").exists()


def test_a_withdrawn_stretch_stays_out_whichever_clip_holds_it(meeting, tmp_path):
    out = copy_of(meeting, tmp_path)
    ledger = {e["utterance_id"]: e["released_path"] for e in rows(meeting / "out.work/ledger")}
    assert voxveil.withdraw(out, speaker=3).released_paths == sorted([ledger["1"], ledger["2"]])
    listed = write_text(tmp_path / "list", ledger["3"].rpartition("/")[2].removesuffix(".wav"))
    assert voxveil.withdraw(out, withdrawals=listed).released_paths == [ledger["3"]]

    lines = "x,1,0,3.9\ny,2,5,7.01\n4,2,7,9\n".replace("\n", f",{meeting}/all.wav\n")
    table = write_text(tmp_path / "t.csv", f"id,spk_id,start,end,wav\n{lines}")
    assert voxveil.sanitize(table, out, keep_speakers=True, replace=True, **MCADAMS).withdrawn == 2
    assert list(audio(out)) == [ledger["4"]]


def test_a_withdrawal_is_recorded_even_where_it_cannot_reach_the_release(meeting, tmp_path):
    out = copy_of(meeting, tmp_path)
    with pytest.raises(VoxveilError, match="is recorded, but"):
        voxveil.withdraw(tmp_path / "mistyped", work=tmp_path / "out.work", speaker=1)
    assert len(audio(out)) == 2  # it is cleared as a recorded release
    write_text(out / "README", "ours")
    with pytest.raises(InputError, match="README"):
        voxveil.withdraw(out, clip=4)
    (out / "README").unlink()
    assert voxveil.withdraw(out, clip=4).removed == 1


ids = st.text(st.characters(exclude_categories=["Cs", "Cc"])).map(str.strip)


@given(
    st.lists(
        st.builds(
            Entry,
            ids | st.sampled_from(["007", "=a", "# b", "NA"]),
            ids,
            st.sampled_from(["", "0" * 64]),
            st.just(""),
            st.sampled_from(["", "a" * 64]),
            st.lists(ids).map(encode_speaker_ids).map(str.strip),
        )
    )
)
def test_the_list_is_read_as_it_was_written(tmp_path_factory, entries):
    path, withdrawals = tmp_path_factory.mktemp("list") / "w.csv", Withdrawals(entries)
    path.write_bytes(withdrawals.encode())
    assert read_list(path) == (withdrawals.entries, [])


def add_listed(out, name):
    write_text(out / name, "")
    with (out / "SHA256SUMS").open("a") as file:
        file.write(f"{hashlib.sha256().hexdigest()}  {name}\n")


def clip(out):
    return min(audio(out))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda out: (out / clip(out)).unlink(), "missing: speaker-"),
        (lambda out: (out / clip(out)).write_bytes(b"x"), "changed: speaker-"),
        (lambda out: write_text(out / "notes.txt", ""), "not part of it: notes.txt"),
        (lambda out: (out / "SHA256SUMS").unlink(), "SHA256SUMS is missing"),
        (
            lambda out: rewrite(out, clip(out), audio(out)[max(audio(out))]),
            "not the untagged audio",
        ),
        (lambda out: add_listed(out, "ids.csv"), "not what voxveil writes: ids.csv"),
        (lambda out: rewrite(out, "manifest.parquet", b"x"), "not a whole Parquet file"),
        (lambda out: rewrite(out, "release.json", b'{"format": 1}'), "not as voxveil writes it"),
        (lambda out: rewrite(out, "release.json", b'{"format": 9}'), "later voxveil"),
        (
            lambda out: rewrite(
                out, "release.json", (out / "release.json").read_bytes().replace(b": 6,", b": 7,")
            ),
            "the count of clips is wrong",
        ),
    ],
)
def test_verify_names_what_is_wrong(finished, tmp_path, damage, message):
    damage(out := shutil.copytree(finished.out, tmp_path / "copy"))
    with pytest.raises(VoxveilError, match=message):
        voxveil.verify(out)


def test_a_recipient_verifies_a_copy_with_nothing_else(finished, tmp_path):
    out = shutil.copytree(finished.out, tmp_path / "copy", copy_function=shutil.copy)
    run = cli("verify", ".", cwd=out)
    assert (run.returncode, "6 clips" in run.stdout, "UNAUDITED" in run.stdout) == (0, True, True)
    (out / clip(out)).unlink()
    assert [cli("verify", path).returncode for path in (out, tmp_path)] == [1, 2]
