"""Keywords in speech, with the real models: finding, replacing, listening again and restoring."""

import functools
import json

import builders
import numpy as np
import pytest
from builders import RATE, cli, contents, rows, write_text

import voxveil
from voxveil import InputError
from voxveil.audio.encoding import encode
from voxveil.audio.files import read_clip
from voxveil.errors import ClipError
from voxveil.keywords import dtw, recording, splicing
from voxveil.keywords.entities import unlisted
from voxveil.keywords.matching import Keyword, Matcher
from voxveil.keywords.recording import Ears, Recording
from voxveil.keywords.settings import KeywordSettings
from voxveil.keywords.spotting import merged, place, spot
from voxveil.keywords.substitution import Brief, substitute
from voxveil.methods.base import Utterance
from voxveil.models.model import resident
from voxveil.models.registry import PUBLISHED

SENTENCE = "My brother went to the hospital on Monday."
HOSPITAL = Keyword("hospital")


@functools.cache
def model(name):
    return PUBLISHED[name].fetch()


@functools.cache
def say(text):
    return np.pad(model("piper-john").load_voice().speak(text, 1.05), RATE // 4)


def hear(clip):
    return resident(model("whisper-tiny")).transcribe(clip, "en").lower()


def ears():
    return Ears(model("whisper-tiny"), model("wav2vec2-letters"))


def treat(text, disguise=lambda utterance: utterance.samples, replacement="silence"):
    settings = KeywordSettings(keywords="list", replacement=replacement)
    brief = Brief(settings, {None: [HOSPITAL]}, {"en": ears()}, {}, {})
    utterance = Utterance(say(SENTENCE), text=text)
    return substitute(utterance, "john", brief, disguise, np.random.default_rng(0))


def test_a_release_holds_no_keyword_and_its_transcripts_are_restored(tmp_path):
    said = {
        "john/told": SENTENCE,
        "john/untold": "The hospital is near the station.",
        "mary/told": "My brother has a garden.",
    }
    corpus, out, work = tmp_path / "corpus", tmp_path / "out", tmp_path / "out.work"
    for name, text in said.items():
        write_text(corpus / f"{name}.wav", "").write_bytes(encode(say(text), "wav"))
        if name.endswith("/told"):
            write_text(corpus / f"{name}.txt", text)
    keywords = write_text(
        tmp_path / "list.csv", "keyword,speaker\nHospital,\nmonday,\nbrother,john\nmispelt,"
    )
    models = write_text(tmp_path / "models.yaml", "preset: compact\nrecogniser: whisper-tiny")
    flags = [f"--keywords={keywords}", f"--models={models}", "--skip-audit", "--workers=1"]
    key = write_text(tmp_path / "key", "7" * 64)
    run = cli("sanitize", corpus, out, "--method=voicemask", f"--key={key}", *flags)
    assert "Keywords replaced: 4" in run.stdout, run.stderr
    assert "the keywords on these lines: 5." in run.stderr
    public = [*contents(out).values(), *contents(work / "logs").values(), run.stderr.encode()]
    assert not any(word in data.lower() for data in public for word in (b"hospital", b"monday"))
    assert "4 in 2 clips" in (out / "DATA_CARD.md").read_text()
    ledger = {entry["utterance_id"]: entry for entry in rows(work / "ledger")}
    assert ledger["mary/told"]["released_text"] == said["mary/told"]
    assert ledger["john/untold"]["released_text"] is None
    texts = {row["path"]: row["text"] for row in rows(out / "manifest.parquet")}
    assert texts[ledger["john/told"]["released_path"]] == ledger["john/told"]["released_text"]
    assert "brother" not in ledger["john/told"]["released_text"]
    assert [row["keywords"] for row in rows(work / "spoken_samples")] == [
        ["brother", "Hospital", "monday"]
    ]

    heard = {path: hear(read_clip(out / path)) for path in texts}
    assert "hospital" not in " ".join(heard.values())
    lines = [json.dumps({"file": str(out / path), "text": t, "n": 1}) for path, t in heard.items()]
    restored = voxveil.restore(write_text(tmp_path / "heard.jsonl", "\n".join(lines)), work)
    assert (restored.restored, restored.content.count("hospital")) == (4, 2)
    name = ledger["john/untold"]["released_path"]
    one = write_text(tmp_path / "heard" / name.replace(".wav", ".txt"), heard[name])
    for given in (one, one.parents[1], write_text(tmp_path / "text", f"{name}\t{heard[name]}")):
        assert "the hospital" in voxveil.restore(given, work).content
    with pytest.raises(InputError, match="line 2: this release has no such clip"):
        voxveil.restore(write_text(tmp_path / "other.csv", "id,text\nelse,words"), work)
    with pytest.raises(InputError, match="inside a release"):
        voxveil.restore(one, work, output=out / "restored.txt")
    with pytest.raises(InputError, match="--replace"):
        voxveil.sanitize(corpus, out, method="voicemask", skip_audit=True, key=key)

    voxveil.withdraw(out, speaker="john", key=key)
    assert "0 in 0 clips" in (out / "DATA_CARD.md").read_text()
    assert "hospital" not in str([rows(path) for path in work.glob("*/*.parquet")]).lower()


def test_one_file_by_spoken_samples_alone_needs_no_model(tmp_path):
    (tmp_path / "note.wav").write_bytes(encode(say(SENTENCE), "wav"))
    (tmp_path / "spoken.wav").write_bytes(encode(say("hospital"), "wav"))
    keywords = write_text(tmp_path / "list.csv", "keyword,sample\nhospital,spoken.wav")
    options = {"method": "mcadams", "spotter": "dtw", "skip_audit": True, "workers": 1}
    options |= {"keywords": keywords, "replacement": "tone"}
    out = voxveil.sanitize(tmp_path / "note.wav", tmp_path / "out", **options).out
    assert json.loads((out / "release.json").read_text())["other_models"] == []
    (change,) = rows(tmp_path / "out.work/substitutions")
    treated = read_clip(next(out.glob("*.wav")))
    tone = treated[int(change["starts_s"][0] * RATE) :][400:4400]
    assert np.abs(np.fft.rfft(tone)).argmax() * RATE / len(tone) == 1000
    assert len(treated) == len(say(SENTENCE))
    assert 1 < change["starts_s"][0] < change["ends_s"][0] < 2.5

    write_text(keywords, "hospital")
    with pytest.raises(InputError, match="needs a recording of every keyword"):
        voxveil.sanitize(tmp_path / "note.wav", tmp_path / "other", **options)


def test_a_keyword_that_the_transcript_hides_is_heard_and_taken_out():
    treated, changes = treat("My brother went to the on Monday.")
    assert (changes.text, changes.originals) == (
        "My brother went to the [...] on Monday.",
        ["hospital"],
    )
    assert "brother" in (heard := hear(treated))
    assert "hospital" not in heard


@pytest.mark.parametrize(("tag", "is_cut"), [("[REDACTED]", True), ("[unclear]", False)])
def test_speech_under_a_mask_is_cut_though_no_keyword_is_recognized_in_it(tag, is_cut):
    clip = Recording(say(SENTENCE), SENTENCE.replace("hospital", tag), "en", ears())
    hits = spot(clip, Matcher([Keyword("Kowalczyk")], "en"), {})
    spans = [(int(hit.start * RATE), int(hit.end * RATE)) for hit in hits]
    hypothesis = hear(splicing.fill(clip.samples, spans, "silence"))
    assert ("hospital" not in hypothesis, "monday" in hypothesis) == (is_cut, True)


@pytest.mark.parametrize(
    ("transcript", "expected_text"),
    [
        (
            "My brother went to the [PLACE NAME] on Monday.",
            "My brother went to the [...] on Monday.",
        ),
        ("My brother went to the garden on Monday.", "My brother went to the [...] on Monday."),
        ("[not transcribed]", None),
    ],
)
def test_masked_keyword_is_cut_even_if_the_output_is_unintelligible(transcript, expected_text):
    spliced_clips = []

    def replace_voice(utterance):
        spliced_clips.append(utterance.samples)
        return say("Good morning.")

    _, changes = treat(transcript, replace_voice)
    ((start, end),) = Recording(say(SENTENCE), None, "en", ears()).search(("hospital",))
    assert not spliced_clips[-1][int((start + 0.05) * RATE) : int((end - 0.05) * RATE)].any()
    assert changes.ends_s[0] - changes.starts_s[0] < end - start + 0.4
    assert expected_text in (changes.text, None)


def test_short_masked_keyword_replaces_its_mask_and_no_neighbour():
    clip = Recording(say(SENTENCE), SENTENCE.replace(" on ", " [WORD] "), "en", ears())
    (hit,) = merged(spot(clip, Matcher([Keyword("on")], "en"), {}))
    assert clip.text[slice(*clip.get_text_span(hit.words))] == "[WORD]"


@pytest.mark.parametrize("has_aligner", [True, False])
def test_phrase_interrupted_by_tags_is_placed_in_the_audio(has_aligner):
    text = (
        "[background conversation] My <breath> brother [door slams] went to the hospital on Monday."
    )
    models = ears() if has_aligner else Ears(ears().recogniser)
    matcher = Matcher([Keyword("brother went")], "en")
    clip = Recording(say(SENTENCE), text, "en", models)
    (hit,) = place(clip, matcher.find(text))
    (expected,) = place(Recording(say(SENTENCE), SENTENCE, "en", models), matcher.find(SENTENCE))
    assert (hit.start, hit.end) == pytest.approx((expected.start, expected.end), abs=0.03)


def test_a_clip_is_dropped_if_its_keyword_is_still_heard_or_cannot_be_placed():
    tries = []
    with pytest.raises(ClipError, match="could still be heard"):
        treat(SENTENCE, lambda utterance: tries.append(utterance.samples) or say("A hospital."))
    assert np.count_nonzero(tries[-1]) < np.count_nonzero(tries[0]) - RATE // 4
    with pytest.raises(ClipError, match="could not be placed"):
        treat("Quickly fix every hospital by Jove!")


def test_each_spotter_finds_the_keyword_where_the_aligner_does(monkeypatch):
    matcher, samples = Matcher([HOSPITAL], "en"), say(SENTENCE)
    clip = Recording(samples, SENTENCE, "en", ears())
    (aligned,) = spot(clip, matcher, {})
    (searched,) = clip.search(("hospital",))
    assert not [*clip.search(("spit",)), *clip.search(("festival",))]
    unaligned = Recording(samples, SENTENCE, "en", Ears(ears().recogniser))
    (attended,) = spot(unaligned, matcher, {})
    (warped,) = dtw.spot(dtw.spoken_sample(say("hospital")), dtw.features(samples))
    for times in (searched, (attended.start, attended.end), warped[:2]):
        assert times == pytest.approx((aligned.start, aligned.end), abs=0.2)

    monkeypatch.setattr(recording, "WHISPER_SECONDS", 4)
    opening = say("We waited all day for news.")
    text = f"We waited all day for news. {SENTENCE}"
    (later,) = spot(Recording(np.r_[opening, samples], text, "en", ears()), matcher, {})
    assert later.start == pytest.approx(aligned.start + len(opening) / RATE, abs=0.05)


def test_prefilter_keeps_every_phrase_that_the_search_finds_and_few_others():
    clip = Recording(say(SENTENCE), None, "en", ears())
    bases = ("hospital", "brother went", "monday", "my", "festival")
    edits = ((b, i, letter) for b in bases for i in range(len(b)) for letter in "aeiostdlm")
    phrases = tuple(sorted({base[:i] + letter + base[i + 1 :] for base, i, letter in edits}))
    matches = {i for i, phrase in enumerate(phrases) if any(clip.search((phrase,)))}
    candidates = set(clip.find_candidate_phrases(phrases))
    assert len(matches) > 10
    assert matches <= candidates
    assert len(candidates - matches) < 10


def test_a_name_is_found_however_the_recogniser_spells_it():
    matcher = Matcher([Keyword("John"), Keyword("John Smyth")], "en")
    clip = Recording(say("We met John Smith today."), None, "en", ears())
    (hit,) = merged(spot(clip, matcher, {}))
    assert hit.words == range(2, 4)


def test_chinese_keywords_are_placed_and_silenced(real_corpora):
    from voxveil.corpora import open_corpus

    clip = open_corpus(real_corpora / "data_aishell").clips[0]
    keyword = Keyword(clip.text.replace(" ", "")[4:6])
    settings = KeywordSettings(keywords="list", replacement="silence")
    brief = Brief(settings, {None: [keyword]}, {"zh": Ears(model("whisper-base"))}, {}, {})
    utterance = Utterance(read_clip(clip.path), "zh", clip.text)
    treated, changes = substitute(utterance, "", brief, lambda u: u.samples, None)
    assert changes.text == clip.text.replace(keyword.text, "[...]")
    silenced = (treated == 0) & (utterance.samples != 0)
    assert 0.25 < silenced.sum() / RATE < 1.3


def test_names_and_places_are_found_through_what_is_heard_where_a_transcript_has_no_case():
    transcript, heard = "MISTER KARA LEFT PARIS FOR SIEMENS", "Mr. Cara left Paris for Siemens."
    found = unlisted(["name", "place"], transcript, heard, "en", model("bert-ner"))
    classes = {(keyword.text.lower(), keyword.word_class) for keyword in found}
    assert classes >= {("cara", "name"), ("kara", "name"), ("paris", "place")}
    assert not {"left", "siemens"} & {text for text, _ in classes}


def test_a_template_evolves_towards_what_its_samples_share():
    word, generator = dtw.spoken_sample(say("hospital")), np.random.default_rng(0)
    noisy = [word + 0.08 * generator.standard_normal(word.shape, np.float32) for _ in range(6)]
    slower = [np.repeat(sample, np.resize([1, 2, 1], len(sample)), axis=0) for sample in noisy[1:]]
    evolved = dtw.evolve([noisy[0], *slower, word[:3]])
    assert np.abs(evolved - word).mean() < 0.7 * np.abs(noisy[0] - word).mean()


def test_joins_are_smooth_and_the_rest_is_untouched():
    steady = np.ones(RATE, np.float32)
    spliced = splicing.splice(steady, [(4000, 5000), (5000, 6000)], [-steady[:3000], steady[:500]])
    assert len(spliced) == RATE + 1500
    assert np.abs(np.diff(spliced)).max() < 0.02
    assert (spliced[:3800] == 1).all()
    assert (spliced[-9000:] == 1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"redact": "numbers", "safewords": "safewords.txt"},
            "no voice for the language de.*--replacement silence",
        ),
        ({"redact": "names", "replacement": "tone"}, "No model finds names in the language de"),
    ],
)
def test_what_a_language_lacks_is_refused_before_any_work(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    write_text(tmp_path / "safewords.txt", "Fenster")
    corpus, options = builders.folders(tmp_path / "corpus"), options | {"language": "de"}
    with pytest.raises(InputError, match=message):
        voxveil.sanitize(corpus, tmp_path / "out", method="mcadams", skip_audit=True, **options)
    assert not list(tmp_path.glob("out*"))


def test_a_kept_column_that_holds_a_keyword_stops_the_run_without_quoting_it(tmp_path):
    table, words = builders.table(tmp_path / "corpus"), tmp_path / "words.txt"
    words.write_text("harbour\nSixties\n")
    options = {"method": "mcadams", "models": "compact", "replacement": "silence"}
    with pytest.raises(
        voxveil.InputError, match="column age holds the keyword on line 2"
    ) as caught:
        voxveil.sanitize(table, tmp_path / "out", keywords=words, keep_columns="age", **options)
    assert "sixties" not in str(caught.value).lower()
    assert not (tmp_path / "out.work/audio").exists()
