import os
import re
import subprocess
import sys

import builders
import pytest
from builders import cli, cli_json, contents, rows

from voxveil.audit.settings import AuditSettings
from voxveil.cli.parser import build_parser
from voxveil.errors import InputError
from voxveil.methods import PROTECTORS, SANITIZERS
from voxveil.settings import Settings


def refused(run, code, message):
    assert run.returncode == code, run.stderr
    assert message in run.stderr
    assert "Traceback" not in run.stderr
    assert len(run.stderr.partition("voxveil")[2].splitlines()) <= 3


def test_help_imports_nothing_heavy():
    check = "import sys, voxveil.cli; assert not {'numpy', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    ("command", "methods"), [("protect", PROTECTORS), ("sanitize", SANITIZERS)]
)
def test_help_offers_every_setting_with_its_real_default(capsys, command, methods):
    with pytest.raises(SystemExit):
        build_parser().parse_args([command, "--help"])
    text = " ".join(capsys.readouterr().out.split())
    shared = {"max_dropped": 0.05} | AuditSettings().model_dump(exclude={"attacks", "gates"})
    assert f"{next(iter(methods))} (the default)" in text
    for method in methods.values():
        for name, default in (method.settings().model_dump() | shared).items():
            flag = f"--{name.replace('_', '-')}"
            assert flag in text
            if default not in (None, True, False) or name == "strength":
                shown = default if isinstance(default, str) else f"{default:g}"
                assert re.search(
                    rf"{flag} [A-Z]+ [^(\]]+\(default: (\S+ for \w+, )?{shown}[);]", text
                )


def test_a_missing_corpus_is_named_and_nothing_is_made(tmp_path):
    refused(cli("protect", tmp_path / "nope", tmp_path / "out"), 2, "nope does not exist")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "message"), [("out", "release"), ("out.work", "work folder")])
def test_a_foreign_folder_is_left_as_it_is(tmp_path, name, message):
    corpus = builders.folders(tmp_path / "corpus")
    builders.write_text(tmp_path / name / "thesis.txt", "years of work")
    before = contents(tmp_path)
    refused(cli("protect", corpus, tmp_path / "out"), 2, f"is not a voxveil {message}")
    refused(cli("demo", tmp_path / name), 2, "is not a voxveil demo")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("preset", "model"), [("standard", "ecapa"), ("compact", "ge2e")])
def test_an_unreachable_model_is_named_with_the_ways_out(tmp_path, preset, model):
    corpus = builders.folders(tmp_path / "corpus")
    offline = {"HF_HUB_OFFLINE": "1", "PIP_NO_INDEX": "1"}
    empty = {"HF_HUB_CACHE": str(tmp_path / "hub"), "VOXVEIL_CACHE": str(tmp_path / "cache")}
    run = cli(
        "protect", corpus, tmp_path / "out", "--models", preset, env=os.environ | offline | empty
    )
    refused(run, 1, f"Cannot get the model {model}")
    assert "--models FILE" in run.stderr
    assert not list(tmp_path.glob("out*"))


def test_ingest_then_train_share_their_work(tmp_path):
    corpus, work = builders.librispeech(tmp_path / "corpus"), tmp_path / "work"
    (corpus / "dev-clean/19/198/19-198-0002.flac").write_text("broken")
    run = cli("ingest", corpus, "--work", work)
    assert "Usable: 5 of 6 clips" in run.stdout
    assert "language en" in run.stdout
    assert "Dropped 1: not audio" in run.stdout
    assert re.search(r"ingest +100%.* left", run.stderr)
    assert [row["duration_s"] for row in rows(work / "manifest")] == [1.5, 1.5, None, 1.5, 1.5, 1.5]

    options = ["--method=enkidu", "--models=compact", "--steps=1", "--train-ratio=0.4"]
    options.append("--max-dropped=0.2")
    assert cli_json("train", corpus, "--work", work, *options)["newly_trained"] == 2
    assert [len(row["trained_on"]) for row in rows(work / "speakers")] == [1, 1]


def test_models_lists_both_presets():
    listed = {(row["models"], row["name"]): row for row in cli_json("models", "list")}
    assert listed["compact", "ge2e"]["downloaded"]
    assert listed["standard", "ecapa"]["role"] == "surrogates"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise_levle": 1}, "Did you mean 'noise_level'"),
        ({"method": "enkidu", "noise_level": 0}, "noise_level: Input should be greater"),
        ({"noise_level": 0.4}, "not a setting of adaptive.*--method enkidu"),
        ({"strength": "nan"}, "strength"),
        ({"method": "voicemask", "alpha": 0.1}, "needs warp bilinear"),
        ({"method": "mcadams", "min_coefficient": 0.95}, "above max_coefficient"),
        ({"method": "enkido"}, "Did you mean 'enkidu'"),
        ({"layout": "commonvoice"}, "Did you mean 'common_voice'"),
        ({"language": "French"}, "language tag"),
        ({"gates": {"min_stoy": 1}}, "gates.min_stoy: unknown name. Did you mean 'min_stoi'"),
        ({"attacks": ["weiner"]}, "Did you mean 'wiener'"),
        ({"workers": 0}, "workers"),
        ({"work": "/o/w"}, "must not lie inside the release"),
        ({"out": "/c/o"}, "must not lie inside the corpus"),
        ({"out": "/"}, "must not lie inside"),
        ({"out": "/o.wav"}, "a release is a folder"),
        ({"out": "gs://bucket/o"}, "starts with s3://"),
        ({"out": "s3://bucket/o", "work": "/w"}, "needs --work and --key"),
        ({"work": "s3://bucket/w"}, "needs --key"),
        ({"out": "s3://b/o", "work": "s3://b/o/w", "key": "/k"}, "must not lie inside"),
        ({"runner": "dask"}, "dask_address go together"),
        ({"beam_options": "--a=1"}, "need a runner"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(InputError, match=message):
        Settings.of(**{"corpus": "/c", "out": "/o"} | options)
