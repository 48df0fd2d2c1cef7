"""The whole job, on real Ray and Beam."""

import json
import re
import shutil
import stat
from dataclasses import replace

import builders
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from builders import audio, contents, rows
from conftest import QUICK
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import voxveil
from voxveil import InputError, SchemaError, VoxveilError, spools
from voxveil.pipelines.step import CRASHED
from voxveil.schemas.tables import PUBLISHED
from voxveil.workflow import staging
from voxveil.workspace import open_workspace


def test_every_clip_is_released_treated_and_accounted_for(finished):
    ledger = rows(finished.work / "ledger")
    assert [entry["status"] for entry in ledger] == ["released"] * 6
    assert {entry["released_path"] for entry in ledger} == set(audio(finished.out))
    for entry in ledger:
        clean, _ = soundfile.read(entry["source_path"])
        released, rate = soundfile.read(finished.out / entry["released_path"])
        assert (rate, len(released)) == (16_000, len(clean))
        assert (released - clean).reshape(-1, 500).std(axis=1).min() > 0.05 * clean.std()
    public = rows(finished.out / "manifest.parquet")
    assert [row["path"] for row in public] == sorted(audio(finished.out))


def test_a_release_is_marked_unaudited_and_holds_nothing_private(finished):
    assert json.loads((finished.out / "release.json").read_text())["audited"] is False
    assert not finished.summary.audited
    assert "**unaudited**" in (finished.out / "DATA_CARD.md").read_text()
    assert stat.S_IMODE(finished.work.stat().st_mode) == 0o700
    files = contents(finished.out)
    public = str(rows(finished.out / "manifest.parquet")) + str(list(files))
    texts = public + "".join(files[n].decode() for n in ("release.json", "DATA_CARD.md"))
    key = (finished.work / "key").read_text().strip()
    for private in ("ann/", "bob", "take", str(finished.corpus.parent), key):
        assert private not in texts


def test_a_perturbation_is_stored_with_its_settings(finished):
    speakers = rows(finished.work / "speakers")
    assert [(row["speaker_id"], len(row["trained_on"])) for row in speakers] == [
        ("ann", 2),
        ("bob", 2),
    ]
    with safe_open(finished.work / speakers[0]["perturbation"], "numpy") as file:
        record = json.loads(file.metadata()["voxveil"])
        assert file.get_tensor("real").shape == (513, 120)
    assert (record["format"], record["settings"]["noise_level"]) == (2, 0.4)
    assert record["surrogates"][0]["name"] == "ge2e"
    assert not set(record["trained_on"]) & set(record["held_out"])


def test_perturbations_of_format_1_are_used_as_they_are(resumed):
    for path in resumed.work.glob("perturbations/*/*"):
        with safe_open(path, "numpy") as file:
            record = json.loads(file.metadata()["voxveil"]) | {"format": 1}
        del record["shortfall"], record["narrow"]
        save_file(load_file(path), path, {"voxveil": json.dumps(record)})
    shutil.rmtree(resumed.work / "audio")
    before = contents(resumed.out)
    summary = resumed.run()
    assert (summary.newly_trained, summary.newly_treated) == (0, 6)
    assert contents(resumed.out) == before


def test_the_default_method_does_not_quietly_replace_another(resumed):
    with pytest.raises(InputError, match=r"(?s)6 published clips.*--method enkidu"):
        resumed.run(method=None)


def test_a_dry_run_makes_no_folder(finished, tmp_path):
    flags = ["--method=mcadams", "--skip-audit", "--dry-run"]
    run = builders.cli("sanitize", finished.corpus, tmp_path / "out", *flags)
    assert re.search(r"Clips to treat .*: 6\n", run.stdout), run.stderr
    assert not list(tmp_path.iterdir())


def test_a_rerun_does_no_work_again(resumed):
    before = contents(resumed.out)
    summary = resumed.run()
    assert (summary.newly_decoded, summary.newly_trained, summary.newly_treated) == (0, 0, 0)
    assert contents(resumed.out) == before

    assert resumed.run(workers=2) == replace(summary, unchanged=True) != summary
    (resumed.out / min(audio(resumed.out))).unlink()
    assert not resumed.run().unchanged
    assert contents(resumed.out) == before
    assert not resumed.run(credit="Us").unchanged


def test_a_clip_that_the_machine_failed_is_tried_again_though_nothing_changed(
    editable, monkeypatch
):
    def crash(step, rows, *_):
        return [step.dropped(row, CRASHED) for row in rows]

    builders.write_clip(editable.corpus / "ann/new.wav", seed=9)
    with monkeypatch.context() as patch:
        patch.setattr(staging, "run_step", crash)
        assert editable.run(max_dropped=0.2).drop_reasons == {CRASHED: 1}
    assert editable.run(max_dropped=0.2).released == 7


def test_each_run_leaves_its_counts_and_timings(finished):
    (record,) = (json.loads(path.read_text()) for path in finished.work.glob("runs/2*.json"))
    assert (record["command"], record["exit_code"], record["found"]) == ("protect", 0, 6)
    stages = [(own["stage"], own["count"]) for own in record["stages"]]
    assert stages == [("ingest", 6), ("train", 2), ("transform", 6), ("publish", 6)]
    assert 0 < sum(own["seconds"] for own in record["stages"]) <= record["seconds"]


def test_the_same_key_gives_the_same_bytes_with_any_workers_and_rows_on_disk(
    finished, tmp_path, monkeypatch
):
    monkeypatch.setattr(spools, "HELD", 3)
    key = finished.work / "key"
    voxveil.protect(finished.corpus, tmp_path / "out", key=key, **QUICK | {"workers": 2})
    assert audio(tmp_path / "out") == audio(finished.out)
    assert rows(tmp_path / "out/manifest.parquet") == rows(finished.out / "manifest.parquet")
    assert not (tmp_path / "out.work/key").exists()


def test_old_clips_keep_their_bytes_as_clips_come_and_go(editable):
    before = audio(editable.out)
    (editable.corpus / "bob/take0.wav").unlink()
    builders.write_clip(editable.corpus / "ann/new.wav", seed=9)
    builders.write_clip(editable.corpus / "cy/new.wav", seed=10)
    untouched = contents(editable.work)
    plan = editable.run(dry_run=True)
    assert (plan.to_train, plan.to_treat, plan.to_remove, plan.to_replace) == (1, 2, 1, 0)
    assert plan.hours_to_treat == pytest.approx(3 / 3600, abs=1e-4)
    assert editable.run(dry_run=True, noise_level=0.6).to_replace == 5
    assert (contents(editable.work), audio(editable.out)) == (untouched, before)

    shutil.rmtree(editable.corpus / "cy")
    summary = editable.run(max_dropped=0.2)
    assert (summary.newly_trained, summary.newly_treated, summary.removed) == (0, 1, 1)
    assert len(before.items() & audio(editable.out).items()) == 5
    assert len(audio(editable.out)) == len(audio(editable.work)) == 6


def test_another_voice_under_a_known_id_is_trained_anew(editable):
    for number in range(3):
        builders.write_clip(editable.corpus / f"ann/take{number}.wav", seed=50 + number)
    with pytest.raises(InputError, match="3 published clips"):  # they may only be retagged
        editable.run()
    assert editable.run(replace=True).newly_trained == 1


def test_published_audio_changes_only_on_request_and_the_card_says_so(resumed):
    before = contents(resumed.out)
    with pytest.raises(InputError, match=r"(?s)6 published clips.*--replace"):
        resumed.run(noise_level=0.6)
    assert contents(resumed.out) == before
    resumed.run(noise_level=0.6, replace=True)
    resumed.run(noise_level=0.6)
    assert audio(resumed.out).keys() <= before.keys()
    assert not audio(resumed.out).items() & before.items()
    assert "6 clips replace" in (resumed.out / "DATA_CARD.md").read_text()


def test_a_file_under_two_speakers_is_released_once(editable):
    shutil.copy(editable.corpus / "ann/take0.wav", editable.corpus / "bob/copy.wav")
    summary = editable.run(max_dropped=0.2)
    assert summary.released == 6
    assert summary.drop_reasons == {"the same file is also under another speaker": 1}


def test_a_release_whose_work_folder_is_lost_is_not_quietly_remade(resumed):
    shutil.rmtree(resumed.work)
    with pytest.raises(InputError, match="another work folder"):
        resumed.run()


def test_bad_clips_stop_the_run_or_are_dropped_with_reasons(editable):
    before = contents(editable.out)
    (editable.corpus / "ann/text.wav").write_text("not audio")
    (editable.corpus / "ann/empty.wav").touch()
    (editable.corpus / "ann/gone.wav").symlink_to("nowhere")
    soundfile.write(editable.corpus / "bob/silent.wav", np.zeros(16_000), 16_000)
    with pytest.raises(InputError, match=r"4 of 10 clips.*ann/empty \(the file is empty\)"):
        editable.run()
    assert contents(editable.out) == before

    summary = editable.run(max_dropped=0.4)
    assert (summary.found, summary.released, summary.dropped) == (10, 6, 4)
    ledger = rows(editable.work / "ledger")
    assert {e["utterance_id"]: e["reason"][:19] for e in ledger if e["status"] == "dropped"} == {
        "ann/empty": "the file is empty",
        "ann/gone": "the file is missing",
        "ann/text": "not audio that can ",
        "bob/silent": "silent",
    }
    assert len(audio(editable.out)) == 6


def test_audio_that_is_remade_with_other_bytes_does_not_quietly_replace_what_shipped(resumed):
    table = resumed.work / "published"
    copies = [replace(copy, sha256="0" * 64) for copy in PUBLISHED.read(table, "")]
    PUBLISHED.write(table, copies, "")
    shutil.rmtree(resumed.out)
    with pytest.raises(InputError, match="6 published clips were made again"):
        resumed.run()
    resumed.run(replace=True)
    assert "6 clips replace" in (resumed.out / "DATA_CARD.md").read_text()


def test_damaged_staged_audio_is_never_published(resumed):
    before = contents(resumed.out)
    entry = rows(resumed.work / "ledger")[0]
    for path in (resumed.work / entry["staged_path"], resumed.out / entry["released_path"]):
        path.write_bytes(b"damaged")
    with pytest.raises(VoxveilError, match="damaged"):
        resumed.run()
    assert resumed.run().newly_treated == 1
    assert contents(resumed.out) == before


def test_a_table_that_breaks_a_rule_stops_the_run(resumed):
    (path,) = (resumed.work / "staged").iterdir()
    table = pq.read_table(path)
    pq.write_table(table.set_column(2, "duration_s", pa.array([-1.0] * len(table))), path)
    with pytest.raises(SchemaError, match=r"Stage transform.*column duration_s must be from"):
        resumed.run()


def test_a_work_folder_takes_one_run_at_a_time_and_one_key(resumed, tmp_path):
    with open_workspace(resumed.work, None), pytest.raises(InputError, match="Another run"):
        resumed.run()
    with pytest.raises(InputError, match="belongs to another key"):
        resumed.run(key=builders.write_text(tmp_path / "other", "ab" * 32))
    (resumed.work / "key").unlink()
    with pytest.raises(InputError, match="a key that it does not hold"):
        resumed.run()


def test_one_file_is_released_without_its_tags(tmp_path):
    with soundfile.SoundFile(tmp_path / "PRIVATE.flac", "w", 44_100, 1) as file:
        file.artist = "PRIVATE"
        file.write(builders.buzz(rate=44_100, seconds=0.3))
    assert voxveil.protect(tmp_path / "PRIVATE.flac", tmp_path / "out", **QUICK).released == 1
    for name, data in contents(tmp_path / "out").items():
        assert b"PRIVATE" not in name.encode() + data
    (clip,) = (tmp_path / "out").glob("clip-*.flac")
    assert soundfile.info(clip).frames == 4800
