"""Keywords in text: the files that list them, matching, word classes, and restoring."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from builders import write_text
from hypothesis import given
from hypothesis import strategies as st

from voxveil import InputError
from voxveil.keywords import safewords
from voxveil.keywords.entities import unlisted
from voxveil.keywords.lists import read_keywords
from voxveil.keywords.matching import Keyword, Matcher
from voxveil.keywords.restoring import restore_text
from voxveil.keywords.word_classes import CLASSES, guess_class
from voxveil.keywords.words import rewrite, split, stretch
from voxveil.schemas.keyword_tables import Changes
from voxveil.settings import Settings
from voxveil.sheets import read_table


def found(text, matches):
    return [text[slice(*stretch(split(text), span))] for span, _ in matches]


@pytest.mark.parametrize(
    ("keyword", "text", "expected"),
    [
        ("hospital", "THE HOSPITAL, the (Hospital's) hospitality", ["HOSPITAL", "Hospital"]),
        ("group therapy", "Group-therapy; group.  Therapy", ["Group-therapy", "group.  Therapy"]),
        ("caf\u00e9", "cafe\u0301 CAFE \uff43\uff41\uff46\uff45t", ["cafe\u0301", "CAFE"]),
        ("Straße", "STRASSE", ["STRASSE"]),
        ("O'Brien", "O\u2019Brien OBRIEN", ["O\u2019Brien", "OBRIEN"]),
        ("Don", "I don't, Don", ["Don"]),
        ("Ina", "in a", []),
        ("USA", "U S A, U.S.A.", ["U S A", "U.S.A"]),
        ("healthcare", "health care, health\u00adcare", ["health care", "health\u00adcare"]),
        ("Dr. Who", "DOCTOR WHO", ["DOCTOR WHO"]),
        ("1984", "nineteen eighty-four", ["nineteen eighty-four"]),
        ("forty two", "42nd, 42", ["42"]),
        ("555-12", "five five five one two", ["five five five one two"]),
        ("醫院", "去 医 院 的医院", ["医 院", "医院"]),
        ("gdp", "年\uff27\uff24\uff30增长", ["\uff27\uff24\uff30"]),
        ("90210", "NINE OH TWO ONE OH", ["NINE OH TWO ONE OH"]),
        ("Elm St", "ELM STREET", ["ELM STREET"]),
        ("Smith & Sons", "SMITH AND SONS", ["SMITH AND SONS"]),
        ("Smith and Sons", "Smith & Sons", ["Smith & Sons"]),
        ("\u0131\u015f\u0131k", "I\u015eIK", ["I\u015eIK"]),
        ("homme", "l'homme", ["homme"]),
    ],
)
def test_matching_takes_whole_words_however_they_are_written(keyword, text, expected):
    assert found(text, Matcher([Keyword(keyword)], "en").find(text)) == expected


@pytest.mark.parametrize(
    ("keyword", "text", "expected"),
    [
        ("Jon", "Join us, John", ["John"]),
        ("Meredith", "dear Meridith or Mary", ["Meridith"]),
        ("医院", "他去一员了一天", ["一员"]),
    ],
)
def test_a_misheard_keyword_is_near(keyword, text, expected):
    assert found(text, Matcher([Keyword(keyword)], "en").find_near(text)) == expected


def test_numbers_match_in_chinese_and_stop_no_language():
    assert len(Matcher([Keyword("2019"), Keyword("110")], "zh").find("二\u3007一九年打幺幺零")) == 2
    for language in ("am", "vi", "xx"):
        assert Matcher([Keyword("1984")], language).find("1984 123456789012345")


@given(st.text(max_size=40), st.data())
def test_any_words_of_a_text_are_found_in_it(text, data):
    if words := split(text):
        first = data.draw(st.integers(0, len(words) - 1))
        span = range(first, data.draw(st.integers(first + 1, len(words))))
        keyword = Keyword(text[slice(*stretch(words, span))])
        assert (span, keyword) in Matcher([keyword], "en").find(text)


@pytest.mark.parametrize(
    "text",
    [
        "```csv\nkeyword,speaker_id\nNA,007\ngroup therapy,\n```",
        "\ufeffA, title\r\n\r\nSpeaker ID;Notes;KEYWORD\r\n007;;NA\r\n;;\r\n*;x; group therapy",
        '"speaker"\t"keyword"\n"007"\t"NA"\n\tgroup therapy',
    ],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, text):
    keywords = read_keywords(write_text(tmp_path / "list.csv", text), {"007"})
    assert [(k.text, k.speaker_id) for k in keywords] == [("NA", "007"), ("group therapy", None)]


def test_a_plain_list_loses_no_line(tmp_path):
    path = write_text(tmp_path / "list.txt", '# one, two\ndebt,\n\nword,\n"Smith Jo"\n#tag\n1,000')
    assert [k.text for k in read_keywords(path, ())] == [
        "debt",
        "word",
        "Smith Jo",
        "#tag",
        "1,000",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SECRET, other", "line 1: a comma"),
        ("19\tSECRET", "line 1: a comma"),
        ("keyword\nSECRET,other", "line 2: more cells"),
        ("keyword,speaker\nSECRET; other,", "line 2: this could be several"),
        ('speaker,keywords\n19,"SECRET, other"', "line 2: this could be several"),
        ("keyword,keyword 2\nother,SECRET", "line 2: a second column"),
        ("SECRET\nterm\nother", "line 2: this could be a header"),
        ("keyword,speaker\n19,SECRET", "line 2: the corpus has no such speaker"),
        ('keyword,speaker\n"SECRET,19\nother,19', "a quote is not closed"),
        ("keyword,class\nx,SECRET", "line 2: the class"),
        ("SECRET\n???", "line 2: a keyword needs a letter"),
        ("keyword\n", "lists no keyword"),
    ],
)
def test_a_list_that_could_leave_a_keyword_in_is_refused_without_quoting_it(
    tmp_path, text, message
):
    with pytest.raises(InputError, match=message) as refusal:
        read_keywords(write_text(tmp_path / "list.csv", text), {"19"})
    assert "SECRET" not in str(refusal.value)


@given(
    st.lists(st.text('ab,;"\t é医', min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from([".csv", ".tsv", ".jsonl", ".parquet"]),
)
def test_a_table_comes_back_as_it_was_written(tmp_path_factory, texts, suffix):
    path, rows = tmp_path_factory.getbasetemp() / f"t{suffix}", [{"id": "0", "text": "x"}]
    starts = {".csv": "id,text\n", ".tsv": "id\ttext\n", ".jsonl": json.dumps(rows[0])}
    if suffix in starts:
        write_text(path, starts[suffix])
    else:
        pq.write_table(pa.Table.from_pylist(rows), path)
    rows = [{"id": "007", "text": text} for text in texts]
    path.write_bytes(read_table(path, {"text": ()}, ["text"]).encode(rows))
    assert [row for _, row in read_table(path, {"text": ()}, ["text"]).rows] == rows


@pytest.mark.parametrize(
    ("before", "phrase", "word_class"),
    [
        ("a", "group therapy", "noun"),
        ("THE", "HOSPITALS", "plural"),
        ("I want to", "smoke", "verb"),
        ("the", "smoke", "noun"),
        ("he", "stole", "past"),
        ("it was", "illegal", "adjective"),
        ("he spoke", "angrily", "adverb"),
        ("ask", "Baker", "name"),
        ("ASK", "MEREDITH", "name"),
        ("call", "555 12", "number"),
    ],
)
def test_word_classes(before, phrase, word_class):
    assert guess_class(phrase, before, "en") == word_class


def test_a_safeword_is_of_its_class_and_never_a_keyword():
    listed = safewords.built_in()
    assert set(safewords.buckets_for("en-US", listed)) == set(CLASSES)
    keywords = [Keyword("ROBERT"), Keyword("Susan Smith"), Keyword("Company")]
    buckets = safewords.buckets_for("en", safewords.without(listed, keywords))
    barred, generator = Matcher([Keyword("Thomas")], "en"), np.random.default_rng(0)
    drawn = {safewords.draw(buckets, "name", {"oliver"}, barred, generator) for _ in range(200)}
    names = set(safewords.buckets_for("en", listed)["name"])
    assert drawn == names - {"Robert", "Susan", "Thomas", "Oliver"}
    assert "the company" not in buckets["organisation"]


@pytest.mark.parametrize(
    ("text", "language", "numbers"),
    [
        ("no one had one hundred and five and a cat", "en", ["one hundred and five"]),
        ("At first, on the 21st: 555-1234.", "en", ["21st: 555-1234"]),
        ("dial one uh one [noise] one", "en", ["one uh one         one"]),
        ("un homme et quatre-vingts chats", "fr", ["quatre-vingts"]),
        ("一个人有两千三百元", "zh", ["两千三百"]),
    ],
)
def test_numbers_are_found_in_digits_and_in_words(text, language, numbers):
    assert [k.text for k in unlisted(["number"], text, "", language, None)] == numbers


def changed(text, *replacements):
    changes = [(text.index(old), text.index(old) + len(old), new) for old, new in replacements]
    released, places = rewrite(text, changes)
    olds, news = zip(*replacements, strict=True)
    return Changes(released, [place.start for place in places], news, olds, [], [])


MEETING = changed("After the meeting I have group therapy today", ("group therapy", "meeting"))
TWICE = changed(
    "I went to the bank on Monday. Then a judge came by", ("bank", "garden"), ("judge", "pencil")
)
TONE = changed("CALL MY LAWYER AT ONCE", ("LAWYER", "[...]"))


@pytest.mark.parametrize(
    ("changes", "heard", "restored"),
    [
        (
            MEETING,
            "After the meeting, I have meeting today.",
            "After the meeting, I have {} today.",
        ),
        (MEETING, "after the meeting i have meat in today", "after the meeting i have {} today"),
        (MEETING, "after the meeting I've eating to day", "after the meeting I've {} to day"),
        (MEETING, "after the meeting I have today", "after the meeting I have {} today"),
        (MEETING, "Thanks for watching", "Thanks for watching"),
        (TONE, "Call my, at once.", "Call my lawyer, at once."),
        (TWICE, "I went to the garden on Monday.", "I went to the bank on Monday."),
        (TWICE, "Then a pencil came by", "Then a judge came by"),
        (TONE, "call my beep at once", "call my lawyer at once"),
        (changed("他 去 医院 了", ("医院", "花园")), "他去花圆了。", "他去医院了。"),
        (changed("debt", ("debt", "window")), "we saw the widow by it", "we saw the debt by it"),
    ],
)
def test_the_real_words_go_back_to_their_place(changes, heard, restored):
    restored = restored.format("group therapy")
    assert restore_text(heard, changes) == (restored, int(heard != restored))


@given(st.lists(st.sampled_from(["a", "cat", "window", "SECRET"]), min_size=1, max_size=12))
def test_a_faultless_transcript_is_restored_exactly(words):
    text = "so " + " ".join(words)
    places = [(w.start, w.stop, "window") for w in split(text) if w.key == "secret"]
    released, spans = rewrite(text, places)
    news, olds = ["window"] * len(spans), ["SECRET"] * len(spans)
    changes = Changes(released, [span.start for span in spans], news, olds, [], [])
    assert restore_text(released, changes) == (text, len(spans))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "protect", "keywords": "k"}, "Only `voxveil sanitize`"),
        ({"redact": "name"}, "Did you mean 'names'"),
        ({"redact": ""}, "name one or more"),
        ({"keywords": ""}, "the path is empty"),
        ({"replacement": "tone"}, "needs --keywords"),
    ],
)
def test_settings_that_would_take_nothing_out_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Settings.of(**{"corpus": "c", "out": "o", "goal": "sanitize"} | options)


def test_a_quoted_keyword_is_no_comment(tmp_path):
    (path := tmp_path / "list.txt").write_text('# a comment\n"# 42"\n')
    assert [keyword.text for keyword in read_keywords(path, ())] == ["# 42"]
