"""From embeddings to a verdict, on evidence that is made to order."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from voxveil.attacks import ATTACKS
from voxveil.audit.evidence import AuditModels, Evidence
from voxveil.audit.gates import Gate
from voxveil.audit.sample import choose_parts, choose_speakers
from voxveil.audit.settings import AuditSettings
from voxveil.audit.verdict import reach_verdict
from voxveil.audit.wording import advice
from voxveil.keys import Key
from voxveil.models.model import Calibration, Weights
from voxveil.schemas.audit_cache import Clone
from voxveil.schemas.audit_tables import Utility
from voxveil.schemas.tables import Clip

KEY = Key(b"k")
TEXT = "the ferry left the harbour an hour before the sun"


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr("voxveil.audit.statistics.RESAMPLES", 5)  # the gates use no interval


def clip(speaker, number=0, sex="female", language="en", seconds=5.0):
    ids = (f"{speaker}-{number}", str(speaker), None, "/a.wav")
    return Clip(*ids, TEXT, language, sex, [], "0" * 64, seconds, "ok", None)


def model(name, **more):
    return Weights(name, "ge2e", Path(), name, **more)


def evidence(goal="protect", speakers=24, leaks=(), deaf=(), calibration=None):
    """The voice is in clean speech, its clones, and each (verifier, condition) in `leaks`."""
    random, settings = np.random.default_rng(0), AuditSettings(pooled_clips=5)
    clips = [clip(s, n, ("female", "male")[s % 2]) for s in range(speakers) for n in range(5)]
    judges = (model("a", calibration=calibration), model("b"))
    models = AuditModels(judges, (model("seen"),), (model("tts"),), model("asr"), model("mos"))
    parts = choose_parts(clips, settings, KEY)
    made = Evidence(goal, settings, models, len(clips), speakers, {}, 0.001, parts)
    voices = dict(zip(made.speaker_ids, random.standard_normal((speakers, 64)), strict=True))
    for condition in ("clean", "none", "noise", *ATTACKS):
        for kind in (condition, f"cloned {condition}"):
            heard = parts if kind == "none" else made.attacked_parts
            names = [f"{kind}/{part.clip.utterance_id}" for part in heard]
            for verifier in ("a", "b", "seen"):
                audible = (condition == "clean" or (verifier, kind) in leaks) and (
                    verifier,
                    kind,
                ) not in deaf
                for name, part in zip(names, heard, strict=True):
                    voice = 3 * audible * voices[part.clip.speaker_id]
                    made.vectors[verifier, name] = voice + random.standard_normal(64)
            if kind == condition:
                made.audio[condition] = names
            else:
                made.clones["tts", condition] = [Clone("k", name, None) for name in names]
    made.utility = [
        Utility(p.clip.utterance_id, p.clip.speaker_id, "en", condition, TEXT, TEXT, 0.95, 20, 4)
        for p in made.attacked_parts
        for condition in ("clean", "none")
    ]
    return made


@pytest.mark.parametrize(("released_mos", "expected"), [(3.75, set()), (3.65, {"mos"})])
def test_a_synthesized_voice_is_gated_on_mos_in_place_of_stoi(released_mos, expected):
    data = dataclasses.replace(evidence(), is_synthesized=True)
    data.utility = [
        dataclasses.replace(row, stoi=0.2, mos=released_mos) if row.attack == "none" else row
        for row in data.utility
    ]
    assert {gate.measure for gate in reach_verdict(data).failed} == expected


def failures(made):
    return {(gate.measure, gate.judge, gate.attack) for gate in reach_verdict(made).failed}


def with_released(made, **changes):
    made.utility = [
        dataclasses.replace(row, **changes) if row.attack == "none" else row for row in made.utility
    ]
    return made


@pytest.mark.parametrize("goal", ["protect", "sanitize"])
def test_speech_that_holds_no_voice_passes_whatever_a_surrogate_says(goal):
    verdict = reach_verdict(evidence(goal, leaks={("seen", "none")}))
    assert verdict.passed
    assert verdict.figures.one("acceptance", "none", judge="seen", group="sex: male").value == 1
    assert verdict.figures.one("dpr", "none", judge="a", cloner="tts").value > 0.9


def test_one_judge_after_one_attack_is_enough_to_refuse():
    assert failures(evidence(leaks={("b", "wiener")})) == {
        ("acceptance", "b", "wiener"),
        ("pooled_acceptance", "b", "wiener"),
    }
    assert failures(evidence("sanitize", leaks={("b", "wiener")})) == {
        ("eer", "b", "wiener"),
        ("pooled_eer", "b", "wiener"),
    }


def test_clones_alone_refuse_unless_the_cloner_is_uninformative():
    leaks = {("a", "cloned none")}
    assert failures(evidence(leaks=leaks)) == {("clone_acceptance", "a", "none")}
    verdict = reach_verdict(evidence(deaf={("a", "cloned clean")}))
    assert verdict.passed
    assert any("uninformative with a" in note for note in verdict.notes())


def test_a_crashed_cloner_is_never_a_pass():
    made = evidence()
    made.clones["tts", "none"][:7] = [Clone("k", None, "it crashed")] * 7
    assert reach_verdict(made).figures.one("clone_acceptance", "none", judge="a").value >= 7 / 72
    made.clones["tts", "clean"] = [Clone("k", None, "it crashed")] * 72
    assert failures(made) == {("cloner_errors", None, "clean")}


def test_noise_does_not_pass_because_the_recogniser_is_poor_too():
    made = evidence("sanitize")
    made.utility = [dataclasses.replace(row, heard="the very loft") for row in made.utility]
    assert failures(with_released(made, heard="")) == {("word_drift", "asr", "none")}


def test_a_failed_judge_is_never_a_pass():
    made = evidence()
    made.vectors["b", made.audio["wiener"][0]][0] = np.nan
    assert failures(made) == {("failed_judge", "b", "none")}


def test_an_unfit_judge_is_set_aside_and_with_no_fit_judge_there_is_no_pass():
    assert not failures(evidence(deaf={("a", "clean")}))
    assert failures(evidence(deaf={("a", "clean"), ("b", "clean")})) == {
        ("fit_judges", None, "none")
    }


def test_what_was_not_measured_is_never_a_pass():
    made = with_released(evidence(), stoi=None)
    made.utility[1] = dataclasses.replace(made.utility[1], stoi=0.99)
    del made.audio["purifier"]
    assert {(measure, attack) for measure, _, attack in failures(made)} == {
        ("stoi", "none"),
        *(
            (measure, "purifier")
            for measure in ("acceptance", "pooled_acceptance", "clone_acceptance")
        ),
    }


def test_one_faulty_clip_anywhere_refuses():
    made = evidence()
    made.faults = {"x": "untreated", "y": "unusable"}
    assert {measure for measure, *_ in failures(made)} == {"untreated_clips", "unusable_clips"}


def test_speech_must_stay_useful_with_or_without_transcripts():
    misheard = TEXT.replace("ferry", "fairy")
    assert failures(with_released(evidence(), stoi=0.89)) == {("stoi", None, "none")}
    made = with_released(evidence(), heard=misheard)
    assert failures(made) == {("wer", "asr", "none")}
    made.utility = [dataclasses.replace(row, text=None) for row in made.utility]
    assert not failures(made)
    assert failures(with_released(made, heard="the ferry")) == {("word_drift", "asr", "none")}


def test_a_few_speakers_are_judged_by_a_stored_calibration_and_get_no_eer():
    verdict = reach_verdict(evidence(speakers=2, calibration=Calibration(eer=0.5, strict=0.5)))
    assert verdict.passed
    assert verdict.summary()["fit_judges"] == ["a"]
    assert not verdict.figures.find("eer")
    assert "stored calibration" in verdict.notes()[0]
    assert failures(evidence(speakers=2)) == {("fit_judges", None, "none")}


def test_the_sample_is_keyed_and_stratified():
    clips = [clip(s, sex="male" if s % 4 else "female") for s in range(200)]
    clips.append(clip("rare", language="fr"))
    chosen = choose_speakers(clips, 21, KEY)
    assert "rare" in chosen
    assert sum(int(speaker) % 4 == 0 for speaker in chosen - {"rare"}) == 5
    assert chosen == choose_speakers(clips[::-1], 21, KEY) != choose_speakers(clips, 21, Key(b"x"))


def test_an_only_clip_is_split_and_a_long_one_gives_many_passages():
    clips = [clip("a"), clip("b", seconds=3600), *(clip("c", n) for n in range(50))]
    parts = choose_parts(clips, AuditSettings(), KEY)
    shape = {s: [(p.of, p.attacked) for p in parts if p.clip.speaker_id == s] for s in "abc"}
    assert shape["a"] == [(2, True)] * 2
    assert shape["b"] == [(12, True)] * 3 + [(12, False)] * 9
    assert shape["c"] == [(1, True)] * 3 + [(1, False)] * 9


def test_a_voice_too_faint_for_one_clip_is_found_by_pooling_all_that_a_label_links():
    made = evidence("sanitize")
    random = np.random.default_rng(1)
    voices = {speaker: 0.3 * random.standard_normal(64) for speaker in made.speaker_ids}
    for name, part in zip(made.audio["none"], made.parts, strict=True):
        made.vectors["a", name] += voices[part.clip.speaker_id]
    figures = reach_verdict(made).figures
    one, four, linked = (
        figures.one(measure, "none", judge="a").value
        for measure in ("eer_enrolling_1", "eer_enrolling_4", "linked_eer")
    )
    assert one > four > linked
    assert figures.one("linked_eer", "none", judge="b").value == pytest.approx(0.5, abs=0.12)
    strict = AuditSettings(pooled_clips=5, gates={"min_pooled_eer": (four + linked) / 2})
    made = dataclasses.replace(made, settings=strict)
    assert ("linked_eer", "a", "none") not in failures(made)
    assert ("linked_eer", "a", "none") in failures(dataclasses.replace(made, linked=True))


def test_the_mark_of_a_purifier_is_not_taken_for_a_voice_but_a_voice_that_it_restores_is():
    made = evidence("sanitize", leaks={("b", "purifier")})
    marks = 5 * np.random.default_rng(1).standard_normal((2, 64))
    for name, owner in zip(made.audio["purifier"], made.owners[made.is_attacked], strict=True):
        made.vectors["a", name] += marks[owner % 2]
    figures = reach_verdict(made).figures
    assert figures.one("eer", "purifier", judge="a", attacker="treated").value > 0.42
    assert figures.one("eer", "purifier", judge="b", attacker="treated").value < 0.05


def test_a_larger_sample_is_advised_only_if_every_broken_limit_lies_within_its_interval():
    close, clear = (
        Gate(
            "eer",
            "a",
            "none",
            None,
            "trained",
            value,
            value - 0.1,
            value + 0.1,
            "at least",
            0.35,
            False,
        )
        for value in (0.3, 0.1)
    )
    assert "more speakers" in advice([close])[-1]
    assert "more speakers" not in " ".join(advice([close, clear]))
