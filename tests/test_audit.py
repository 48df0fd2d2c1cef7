"""Whole audits of real speech, on real Beam, with the cheapest real models."""

import json
import shutil
import sys
from types import SimpleNamespace

import builders
import pytest
from builders import cli, contents, rows, write_text
from playwright.sync_api import sync_playwright

import voxveil
from voxveil import InputError, ModelError, RefusedError
from voxveil.audio.encoding import encode
from voxveil.audio.files import read_clip
from voxveil.corpora import open_corpus
from voxveil.recipes import run_recipe

MODELS = "preset: compact\njudges: [whisper-stats]\nrecogniser: whisper-tiny\n"
SCRIPT = "<script>document.title = 'run'</script><img src=//example.invalid/x>"


def excerpts(real_corpora, root, speakers, text=None, clips=2):
    """A folder per speaker, with clips of five seconds each."""
    for speaker in sorted(real_corpora.glob("LibriSpeech/*/*/"))[:speakers]:
        for number, path in enumerate(sorted(speaker.rglob("*.flac"))[3:][:clips]):
            clip = root / f"reader{speaker.name}" / f"{number}.flac"
            clip.parent.mkdir(parents=True, exist_ok=True)
            clip.write_bytes(encode(read_clip(path)[:80_000], "flac"))
            if text:
                write_text(clip.with_suffix(".txt"), text)
    return root


def summary_of(work):
    return json.loads((work / "audit/summary.json").read_text())


@pytest.fixture(scope="module")
def untreated(real_corpora, tmp_path_factory):
    """The audit of a plain copy, as quieter WAV files, as another tool might leave them."""
    root = tmp_path_factory.mktemp("untreated")
    corpus = excerpts(real_corpora, root / "corpus", 6, SCRIPT)
    for path in corpus.rglob("*.flac"):
        copy = root / "copy" / path.relative_to(corpus).with_suffix(".wav")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(encode(read_clip(path) / 2, "wav"))
    models = write_text(root / "models.yaml", MODELS)
    key = write_text(root / "key", "07" * 32)  # it orders the trials
    options = ["--work", root / "work", "--models", models, "--key", key, "--workers=1"]
    run = cli("evaluate", corpus, root / "copy", *options)
    return SimpleNamespace(
        corpus=corpus, copy=root / "copy", work=root / "work", models=models, key=key, run=run
    )


def refusal(job, tmp_path, **options):
    work = shutil.copytree(job.work, tmp_path / "work", ignore=shutil.ignore_patterns("logs"))
    with pytest.raises(RefusedError) as refused:
        voxveil.evaluate(
            job.corpus,
            job.copy,
            work,
            key=job.key,
            **{"models": job.models, "workers": 1} | options,
        )
    assert refused.value.result.audit == summary_of(work)
    return work, {(gate["measure"], gate["attack"]) for gate in summary_of(work)["failed_gates"]}


def test_an_untreated_copy_is_refused_for_protection(untreated):
    assert untreated.run.returncode == 3, untreated.run.stderr
    assert "What to try" in untreated.run.stderr
    summary = summary_of(untreated.work)
    failed = {(gate["measure"], gate["judge"], gate["attack"]) for gate in summary["failed_gates"]}
    assert summary["passed"] is False
    assert {("acceptance", "whisper-stats", "none"), ("untreated_clips", None, "none")} <= failed
    assert not {"stoi", "wer"} & {measure for measure, *_ in failed}


def test_an_untreated_copy_is_refused_for_sanitizing_with_nothing_embedded_again(
    untreated, tmp_path
):
    work, failed = refusal(untreated, tmp_path, goal="sanitize", models=untreated.models)
    assert {("eer", "none"), ("pooled_eer", "none")} <= failed
    assert not (work / "logs/verify.log").exists()


def test_the_halves_of_a_clip_never_share_a_pseudo_voice_in_a_trial(real_corpora, tmp_path):
    corpus = tmp_path / "corpus"
    for speaker in sorted(real_corpora.glob("LibriSpeech/*/*/"))[:6]:
        clip = min(
            open_corpus(speaker.parent).clips,
            key=lambda c: (c.speaker_id != speaker.name, abs(len(c.text) - 90)),
        )
        shutil.copy(
            clip.source, write_text(corpus / speaker.name / "a.txt", clip.text).with_suffix(".flac")
        )
    models = "judges: [ge2e]\nsurrogates: [ge2e]\nrecogniser: whisper-tiny\nencoder: whisper-tiny"
    options = {"models": write_text(tmp_path / "models.yaml", models), "attacks": [], "workers": 1}
    options |= {"key": write_text(tmp_path / "key", "07" * 32), "work": tmp_path / "work"}
    voxveil.sanitize(corpus, tmp_path / "out", skip_audit=True, **options)
    with pytest.raises(RefusedError) as refused:  # attacks that were left out cannot pass
        voxveil.evaluate(corpus, tmp_path / "out", goal="sanitize", **options)
    assert any("12 of the 12 passages" in note for note in refused.value.result.audit["notes"])
    (eer,) = (
        row["value"]
        for row in rows(tmp_path / "work/audit/figures")
        if (row["measure"], row["attack"], row["attacker"], row["group"])
        == ("eer", "none", "treated", "all")
    )
    assert eer > 0.35


def test_a_weak_sanitizer_is_refused_and_labels_bring_the_linking_gate(untreated, tmp_path):
    work = shutil.copytree(untreated.work, tmp_path / "work")
    options = {
        "models": untreated.models,
        "key": untreated.key,
        "work": work,
        "attacks": [],
        "workers": 1,
    }
    options |= {"method": "voicemask", "warp": "bilinear", "alpha": 0.02, "keep_speakers": True}
    with pytest.raises(RefusedError) as refused:
        voxveil.sanitize(untreated.corpus, tmp_path / "out", **options)
    failed = refused.value.result.audit["failed_gates"]
    measured = {gate["measure"] for gate in failed if gate["value"] is not None}
    assert {"eer", "pooled_eer", "linked_eer"} <= measured
    assert not (tmp_path / "out").exists()
    assert "Equal error rate against seconds pooled" in (work / "audit/report.html").read_text()
    figures = {row["measure"]: row["value"] for row in rows(work / "audit/figures")}
    assert figures["pitch_correlation"] > 0.8


def own_cloner(tmp_path, script):
    write_text(tmp_path / "cloner.py", script)
    cloners = json.dumps([{"name": "mine", "command": [sys.executable, "cloner.py"]}])
    return write_text(tmp_path / "models.yaml", f"{MODELS}cloners: {cloners}\n")


def test_a_users_cloner_that_crashes_gives_error_rows_and_a_refusal(untreated, tmp_path):
    script = """print('{"ready": true}', flush=True); input(); raise SystemExit("too short")"""
    work, failed = refusal(untreated, tmp_path, models=own_cloner(tmp_path, script), attacks=[])
    assert ("cloner_errors", "none") in failed
    cloned = {(row["score"], row["error"]) for row in rows(work / "audit/scores") if row["cloner"]}
    assert cloned == {(None, "it crashed: too short")}


def test_a_cloner_that_cannot_start_stops_the_run_before_any_work(untreated, tmp_path):
    models = own_cloner(tmp_path, "import a_missing_library")
    with pytest.raises(ModelError, match=r"mine does not start.*a_missing_library"):
        voxveil.protect(untreated.corpus, tmp_path / "out", models=models)
    assert not list(tmp_path.glob("out*"))


def test_audio_that_cannot_be_matched_is_never_passed_over(untreated, tmp_path):
    copy = shutil.copytree(untreated.copy, tmp_path / "copy")
    builders.write_clip(copy / "stray.wav")
    work = shutil.copytree(untreated.work, tmp_path / "work")
    with pytest.raises(InputError, match=r"no usable original.*stray\.wav"):
        voxveil.evaluate(untreated.corpus, copy, work, models=untreated.models, key=untreated.key)


def test_the_report_stands_alone_plays_clips_and_shows_a_script_as_text(untreated):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    url, requests = (untreated.work / "audit/report.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        assert page.inner_text("body").startswith("Refused: do not release this audio")
        assert SCRIPT in page.inner_text("dl")
        assert page.title() == "voxveil audit: refused"
        assert page.locator("script").count() == 0
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
        assert page.evaluate("document.images.length") >= 5
        seconds = "new Promise(r => { a = document.querySelector('audio'); a.onloadedmetadata = () => r(a.duration); a.load() })"  # noqa: E501
        assert page.evaluate(seconds) == pytest.approx(5, abs=0.1)
    assert [request for request in requests if not request.startswith("data:")] == [url]


@pytest.fixture(scope="module")
def refused(real_corpora, tmp_path_factory):
    """Enkidu on two speakers with no transcripts, under the default gates."""
    root = tmp_path_factory.mktemp("refused")
    excerpts(real_corpora, root / "corpus", 2)
    write_text(root / "models.yaml", MODELS)
    recipe = "corpus: corpus\nout: out\nmodels: models.yaml\nmethod: enkidu\nsteps: 2\nworkers: 1\n"
    return SimpleNamespace(
        root=root, recipe=recipe, run=cli("run", write_text(root / "job.yaml", recipe), "--json")
    )


def test_a_refused_release_stays_in_the_work_folder(refused):
    assert refused.run.returncode == 3, refused.run.stderr
    result = json.loads(refused.run.stdout)
    assert (result["released"], result["audit"]["passed"]) == (0, False)
    assert "stored calibration" in " ".join(result["audit"]["notes"])
    assert not (refused.root / "out").exists()
    assert len(list(refused.root.glob("out.work/audio/*/*.flac"))) == 4
    assert not (refused.root / "out.work/ledger").exists()


def test_a_release_that_keeps_its_gates_ships_aggregates_and_can_be_audited_again(refused):
    limits = {
        "max_acceptance": 1,
        "max_attacked_acceptance": 1,
        "min_stoi": 0.3,
        "max_word_drift": 1,
    }
    recipe = write_text(refused.root / "lenient.yaml", f"{refused.recipe}gates: {limits}\n")
    out, work, models = (
        refused.root / "out",
        refused.root / "out.work",
        refused.root / "models.yaml",
    )
    summary = run_recipe(recipe)
    assert (summary.released, summary.audited, summary.newly_trained) == (4, True, 0)
    card = (out / "DATA_CARD.md").read_text()
    assert "**passed**" in card
    assert "The gates are not the default ones" in card
    assert json.loads((out / "release.json").read_text())["audit"] == summary.audit
    assert not any(b"reader" in data for data in contents(out).values())

    with pytest.raises(RefusedError):
        voxveil.evaluate(refused.root / "corpus", out, work, models=models)
    with pytest.raises(InputError, match=r"Under 6 speakers an EER means nothing.*--skip-audit"):
        voxveil.evaluate(refused.root / "corpus", out, work, models=models, goal="sanitize")


def test_a_sample_is_judged_by_its_released_text_before_the_other_speakers_are_treated(
    real_corpora, tmp_path
):
    corpus = excerpts(real_corpora, tmp_path / "corpus", 8)
    for clip in corpus.glob("*/1.flac"):
        clip.unlink()  # and each speaker's only clip is split in two
    models = write_text(tmp_path / "models.yaml", MODELS)
    said = {clip.path: clip.text for clip in open_corpus(real_corpora / "LibriSpeech").clips}
    keywords = []
    for speaker in corpus.iterdir():
        path = sorted(p for p in said if f"reader{p.parent.parent.name}" == speaker.name)[3]
        write_text(speaker / "0.txt", " ".join(opening := said[path].split()[:7]))
        keywords.append(max(opening, key=len))
    options = {"method": "mcadams", "audit_speakers": 6, "attacks": [], "workers": 1}
    options["max_dropped"] = 0.3  # the smallest recogniser may guess a word that is gone
    options |= {"keywords": write_text(tmp_path / "list", "\n".join(keywords))}
    options |= {"replacement": "silence", "key": write_text(tmp_path / "key", "07" * 32)}
    with pytest.raises(RefusedError) as refused:
        voxveil.sanitize(corpus, tmp_path / "out", models=models, **options)
    result = refused.value.result
    assert result.newly_treated == 6
    sample = result.audit["sample"]
    assert (sample["attacked_clips"], sample["of_speakers"]) == (
        2 * (6 - result.dropped),
        8 - result.dropped,
    )
    texts = {(r["attack"], "[...]" in r["text"]) for r in rows(result.work / "audit/utility")}
    assert texts == {("clean", False), ("noise", False), ("none", True)}


ECHO = """
import json, shutil, sys
print('{"ready": true}', flush=True)
for request in map(json.loads, sys.stdin):
    shutil.copy(request["reference"], request["output"])
    print('{"ok": true}', flush=True)
"""


def test_an_experiment_compares_its_trials_and_publishes_nothing(refused, tmp_path):
    recipe = (
        f"corpus: {refused.root / 'corpus'}\nmodels: {own_cloner(tmp_path, ECHO)}\nwork: sweep\n"
        "method: enkidu\nsteps: 1\nattacks: []\nworkers: 1\nmatrix:\n  noise_level: [0.1, 2]\n"
    )
    experiment = run_recipe(write_text(tmp_path / "sweep.yaml", recipe))
    quiet, loud = experiment.trials
    assert quiet.stoi > loud.stoi + 0.1
    assert not quiet.passed
    assert "noise_level 0.1" in experiment.report.read_text()
    assert (experiment.report.parent / loud.report).is_file()
    assert not list(tmp_path.rglob("DATA_CARD.md"))
