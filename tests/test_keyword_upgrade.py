"""Work directories whose clips were staged or published under an earlier keyword search."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from builders import contents, rows, write_text
from test_keywords import HOSPITAL, SENTENCE, ears, say

import voxveil
from voxveil import InputError
from voxveil.audio.encoding import encode
from voxveil.keywords import safewords
from voxveil.keywords.leak_check import has_keyword_leak
from voxveil.keywords.matching import Keyword
from voxveil.keywords.recording import Recording
from voxveil.keywords.settings import KeywordSettings
from voxveil.keywords.substitution import Brief


def downgrade_results(work_directory, overrides_by_utterance):
    """Rewrite the staged results in format 1, as 0.4.0 stored them."""
    ids = {row["staged_path"]: row["utterance_id"] for row in rows(work_directory / "ledger")}
    path = work_directory / "redacted/table.parquet"
    table = pq.read_table(path)
    table = table.select([name for name in table.column_names if name != "search_version"])
    results = [
        row | overrides_by_utterance.get(ids[row["staged_path"]], {}) for row in table.to_pylist()
    ]
    schema = table.schema.with_metadata({"voxveil.table": "redacted", "voxveil.format": "1"})
    pq.write_table(pa.Table.from_pylist(results, schema), path)


def test_published_leak_requires_replace_and_only_affected_clips_are_remade(tmp_path):
    corpus, output_directory = tmp_path / "corpus", tmp_path / "out"
    texts = {"leaking": SENTENCE, "clean": "We have a green van.", "staged": "Good morning, Joe."}
    for name, text in texts.items():
        write_text(corpus / f"speaker/{name}.txt", text)
        (corpus / f"speaker/{name}.wav").write_bytes(encode(say(text), "wav"))
    (tmp_path / "sample.wav").write_bytes(encode(say("hospital"), "wav"))
    options = {
        "keywords": write_text(tmp_path / "list.csv", "keyword,sample\nhospital,sample.wav"),
        "method": "mcadams",
        "spotter": "dtw",
        "replacement": "silence",
        "skip_audit": True,
        "workers": 1,
    }
    work_directory = voxveil.sanitize(corpus, output_directory, **options).work
    published_files = contents(output_directory)
    transform_ids = {row["perturbation"] for row in rows(work_directory / "published")}
    missed = {
        column: [] for column in ("places", "replacements", "originals", "starts_s", "ends_s")
    }
    downgrade_results(
        work_directory,
        {"speaker/leaking": missed | {"text": SENTENCE}, "speaker/staged": {"sha256": "0" * 64}},
    )

    with pytest.raises(InputError, match=r"1 published clips: speaker/leaking.\nAdd --replace"):
        voxveil.sanitize(corpus, output_directory, **options)
    assert contents(output_directory) == published_files

    summary = voxveil.sanitize(corpus, output_directory, replace=True, **options)
    assert summary.newly_treated == 2  # the leaking clip and the unpublished one
    assert "hospital" not in str(rows(output_directory / "manifest.parquet"))
    assert {row["perturbation"] for row in rows(work_directory / "published")} == transform_ids
    assert None not in {row["search_version"] for row in rows(work_directory / "redacted")}


def test_masked_keyword_is_a_leak_unless_its_audio_was_replaced():
    masked_text = SENTENCE.replace("hospital", "[PLACE]")
    brief = Brief(KeywordSettings(keywords="list"), {None: [HOSPITAL]}, {"en": ears()}, {}, {})
    original = Recording(say(SENTENCE), masked_text, "en", ears())
    unintelligible = Recording(say("Good morning."), None, "en", ears())
    ((start, end),) = original.search(("hospital",))

    def has_leak(published, spans):
        return has_keyword_leak(original, published, masked_text, spans, "speaker", brief)

    assert has_leak(unintelligible, [])
    assert not has_leak(unintelligible, [(start, end)])
    assert has_leak(original.untranscribed, [(start, end)])


def test_inflected_safeword_is_barred_but_stays_in_the_hashed_bucket():
    listed, keywords = [safewords.Safeword("lamps", "plural", "en")], [Keyword("lamp")]
    assert safewords.without(listed, keywords) == []
    assert safewords.without(listed, keywords, literal_only=True) == listed
