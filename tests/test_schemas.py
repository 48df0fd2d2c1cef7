import json
from dataclasses import replace
from pathlib import Path

import great_expectations as gx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from voxveil import spools
from voxveil.errors import SchemaError
from voxveil.schemas.export import exported_files
from voxveil.schemas.tables import LEDGER, MANIFEST, Clip, LedgerEntry

SCHEMAS = Path(__file__).parents[1] / "schemas"
CLIP = Clip("007", "NA", None, "/a.wav", "", "zh-CN", None, ["dev"], "0" * 64, 1.5, "ok", None)
ENTRY = LedgerEntry("u", "s", "/a.wav", "released", None, "s/u.wav", None, "audio/u.wav")


def test_the_exported_schemas_are_current():
    on_disk = {path.name: path.read_text() for path in SCHEMAS.glob("*.json")}
    assert on_disk == exported_files(), "run `make schemas`"


def test_an_exported_suite_loads_in_great_expectations():
    suite = gx.ExpectationSuite(**json.loads((SCHEMAS / "manifest.suite.json").read_text()))
    assert len(suite.expectations) == len(MANIFEST.suite.expectations)


def test_rows_come_back_as_they_were_written(tmp_path):
    dropped = replace(CLIP, utterance_id="2", duration_s=None, status="dropped", reason="silent")
    MANIFEST.write(tmp_path, [CLIP, dropped], "ingest")
    assert MANIFEST.read(tmp_path, "train") == [CLIP, dropped]


@pytest.mark.parametrize(
    ("table", "rows", "fault"),
    [
        (MANIFEST, [], "it must have a row"),
        (MANIFEST, [CLIP, CLIP], "column utterance_id must be unique"),
        (MANIFEST, [replace(CLIP, speaker_id=None)], "column speaker_id must have a value"),
        (MANIFEST, [replace(CLIP, speaker_id="")], "column speaker_id must not be empty"),
        (MANIFEST, [replace(CLIP, speaker_id=7)], "column speaker_id must be string"),
        (MANIFEST, [replace(CLIP, status="fine")], "column status must be one of ok, dropped"),
        (MANIFEST, [replace(CLIP, sex="f")], "column sex must be one of female, male"),
        (MANIFEST, [replace(CLIP, duration_s=float("nan"))], "column duration_s must be finite"),
        (MANIFEST, [replace(CLIP, duration_s=float("inf"))], "column duration_s must be from"),
        (MANIFEST, [replace(CLIP, duration_s=None)], "duration_s must have a value where status"),
        (MANIFEST, [replace(CLIP, status="dropped")], "reason must have a value where status"),
        (LEDGER, [replace(ENTRY, released_path="../x")], "released_path must be a path inside"),
        (LEDGER, [replace(ENTRY, released_path="/x")], "released_path must be a path inside"),
        (LEDGER, [replace(ENTRY, status="dropped", reason="x")], "released_path must be null"),
    ],
)
def test_a_violation_names_stage_column_and_rule_and_writes_nothing(tmp_path, table, rows, fault):
    with pytest.raises(SchemaError, match=f"Stage ingest, table {table.name}: .*{fault}"):
        table.write(tmp_path, rows, "ingest")
    assert not list(tmp_path.iterdir())


def test_what_must_be_unique_is_so_across_a_large_table(tmp_path, monkeypatch):
    monkeypatch.setattr(spools, "HELD", 2)
    rows = [replace(CLIP, utterance_id=name) for name in "abc"]
    MANIFEST.write(tmp_path, rows, "ingest")
    with pytest.raises(SchemaError, match="utterance_id must be unique"):
        MANIFEST.write(tmp_path, [*rows, rows[0]], "ingest")
    assert list(MANIFEST.read(tmp_path, "ingest")) == rows


@pytest.mark.parametrize(
    ("tamper", "fault"),
    [
        (lambda t: t.drop_columns("text"), "column text must be string, but is missing"),
        (lambda t: t.append_column("name", pa.array(["x"])), "column name is not in its schema"),
        (lambda t: pa.concat_tables([t, t]), "column utterance_id must be unique"),
        (lambda t: t.replace_schema_metadata({"voxveil.format": "99"}), "upgrade voxveil"),
    ],
)
def test_what_a_stage_reads_is_checked(tmp_path, tamper, fault):
    MANIFEST.write(tmp_path, [CLIP], "ingest")
    (path,) = tmp_path.iterdir()
    pq.write_table(tamper(pq.read_table(path)), path)
    with pytest.raises(SchemaError, match=f"Stage train, table manifest: .*{fault}"):
        MANIFEST.read(tmp_path, "train")
