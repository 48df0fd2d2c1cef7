"""The demo, from a built wheel and away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import torch
from builders import rows, write_text

from voxveil.audio.files import read_clip


def test_the_demo_runs_from_a_wheel_on_eight_distinct_voices(tmp_path, ge2e):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run([*build, Path(__file__).parents[1]], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site packages")
    write_text(tmp_path / "quicker.yaml", "preset: compact\nrecogniser: whisper-tiny\n")
    # test_audit.py runs the other attacks, which would double this test's time.
    program = (
        "import functools, sys, voxveil.cli as c, voxveil.demo as d; "
        "assert 'site packages' in c.__file__; d._MODELS = 'quicker.yaml'; "
        "d.protect = functools.partial(d.protect, attacks=['subtraction']); sys.exit(c.main())"
    )
    run = subprocess.run(
        [sys.executable, "-c", program, "demo", "--json", "--workers=1"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site packages")},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    summary = json.loads(run.stdout)
    assert summary["found"] == 48
    assert summary["released"] >= 36
    accepted = {
        row["attack"]: row["value"]
        for row in rows(tmp_path / "voxveil-demo/protected.work/audit/figures")
        if (row["measure"], row["judge"], row["group"]) == ("acceptance", "ge2e", "all")
    }
    assert accepted["clean"] > 0.6
    assert max(accepted["none"], accepted["subtraction"]) < 0.3
    # With attacks left out the audit refuses, and the card must say so.
    card = (tmp_path / "voxveil-demo/protected/DATA_CARD.md").read_text()
    assert "| Method | adaptive" in card
    assert ("**passed**" in card) == ("REFUSED" not in card) == summary["audit"]["passed"]

    ledger = rows(tmp_path / "voxveil-demo/protected.work/ledger")
    embeddings = torch.stack([ge2e.embed(read_clip(entry["source_path"])) for entry in ledger])
    nearest = (embeddings @ embeddings.T).fill_diagonal_(-1).argmax(dim=1)
    assert [ledger[i]["speaker_id"] for i in nearest] == [entry["speaker_id"] for entry in ledger]
