"""A listed keyword matches as people say and write it, and nothing else does."""

import itertools
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxveil.keywords.matching import Keyword, Matcher
from voxveil.keywords.words import split, stretch


def find_surfaces(keyword, text, language="en", word_class=None):
    matches = Matcher([Keyword(keyword, word_class)], language).find(text)
    return [text[slice(*stretch(split(text), span))] for span, _ in matches]


@pytest.mark.parametrize(
    ("keyword", "surface"),
    [
        ("Maria Lopez", "Maria T. Lopez"),
        ("Maria Lopez", "MARIA J R LOPEZ"),
        ("Maria Lopez", "Maria Elena Lopez"),
        ("Maria T. Lopez", "Maria Lopez"),
        ("Maria Lopez", "Lopez, Maria"),
        ("Maria Lopez", "LOPEZ MARIA"),
        ("Maria Lopez", "maria um er lopez"),
        ("Maria Lopez", "Maria, you know, Lopez"),
        ("Maria Lopez", "maria lo- lopez"),
        ("Maria Lopez", "MARIA [door slams] LOPEZ"),
        ("Maria Lopez", "maria {breath} uh <sil> lopez"),
        ("Dr. Lopez", "doctor uh Lopez"),
        ("clinic", "clinics"),
        ("clinics", "clinic"),
        ("biopsy", "biopsies"),
        ("child", "children"),
        ("Lopez", "Lopezes"),
        ("heart attack", "heart attacks"),
        ("evict", "evicted"),
        ("gambled", "gambling"),
        ("tshirt", "t shirt"),
        ("PayPal", "pay pal"),
        ("email", "e mails"),
        ("PTSD", "p t uh s d"),
        ("PTSD", "pee tee ess dee"),
        ("Webb", "w e double b"),
        ("Webb", "whiskey echo bravo bravo"),
        ("Kim", "k as in king i m"),
        ("Bjørn", "Bjorn"),
        ("Bjorn", "Bjørn"),
        ("Łukasz", "Lukasz"),
        ("Schröder", "Schroeder"),
        ("Schroeder", "Schro\u0308der"),
        ("Håkon Sæther", "Haakon Saether"),
        ("8823", "eighty eight twenty three"),
        ("8823", "double eight two three"),
        ("8823", "eighty eight hundred and twenty three"),
        ("8823", "eighty uh eight 23"),
        ("8823", "88 23"),
        ("eighty eight twenty three", "8823"),
        ("800 777 0093", "eight hundred triple seven double oh nine three"),
        ("12-9", "twelve dash nine"),
        ("150", "a hundred and fifty"),
        ("1906", "nineteen o six"),
        ("XK210", "x k two ten"),
        ("7.25", "seven point two five"),
        ("seven point two", "7.2"),
        ("7.2", "7. [noise] 2"),
        ("Kim Um", "Kim uh Um"),
        ("June 21", "June twenty first"),
        ("June 21", "twenty-first of June"),
        ("June 21st", "21 Jun"),
        ("1990-06-02", "June the second, nineteen ninety"),
        ("li_wei@mail.org", "li underscore wei at mail dot org"),
        ("li@mail.org", "li at mail.org"),
        ("li at mail dot org", "li@mail.org"),
    ],
)
def test_variant_matches(keyword, surface):
    assert surface in find_surfaces(keyword, f"it was {surface} again")


@pytest.mark.parametrize(
    ("language", "keyword", "surface"),
    [
        ("fr", "hôpital", "hôpitaux"),
        ("fr", "06 92", "zéro six euh quatre-vingt-douze"),
        ("fr", "2.5", "deux virgule cinq"),
        ("de", "Klinik", "Kliniken"),
        ("zh", "医院", "医嗯院"),
        ("zh", "2.5", "二点五"),
    ],
)
def test_variant_matches_in_other_languages(language, keyword, surface):
    assert surface in find_surfaces(keyword, surface, language)


@pytest.mark.parametrize(
    ("keyword", "text"),
    [
        ("clinic", "a clinical trial"),
        ("Tom", "see you tomorrow"),
        ("hi", "his hat"),
        ("new", "the news"),
        ("be", "it was so"),
        ("son", "Ada's on time"),
        ("Ivan", "if I van it"),
        ("8823", "eight hundred and twenty three"),
        ("808", "eighty eight"),
        ("7.2", "seventy two"),
        ("72", "seven point two"),
        ("2", "wait a second"),
        ("June 2", "June twenty second"),
        ("PTSD", "p t x s d"),
        ("Maria Lopez", "Maria met the Lopez family"),
        ("Maria Lopez", "Maria and Lopez"),
        ("Maria Lopez", "Maria, Elena, Lopez"),
        ("Maria Lopez", "I saw Lopez. Maria left"),
        ("heart attack", "they attack heart disease"),
    ],
)
def test_other_words_do_not_match(keyword, text):
    assert find_surfaces(keyword, text) == []


def test_name_class_excludes_verb_forms():
    assert find_surfaces("Mark", "the Marks marked it", word_class="name") == ["Marks"]


def test_keyword_inside_tag_or_equal_to_filler_matches():
    assert find_surfaces("Lopez", "yes [Lopez laughs] no") == ["Lopez"]
    assert find_surfaces("Kim Um", "ask Kim [noise] Um") == ["Kim [noise] Um"]


@given(st.lists(st.sampled_from(["uh", "[noise]", "<unk>", "erm,", "{lip smack}"]), min_size=1))
def test_any_run_of_interruptions_is_skipped(interruptions):
    surface = f"Maria {' '.join(interruptions)} Lopez"
    assert find_surfaces("Maria Lopez", f"uh {surface} [noise]") == [surface]


def test_matching_time_does_not_grow_with_the_list():
    syllables = [consonant + vowel for consonant in "bdklmnrst" for vowel in "aeo"]
    names = [f"{a}{b} {c}son" for a, b, c in itertools.product(syllables, repeat=3)]
    text = "then um bade uh koson paid forty four dollars to the tall baker " * 20

    def measure_seconds(keywords):
        matcher, durations = Matcher(map(Keyword, keywords), "en"), []
        for _ in range(4):  # the first call builds the index
            start = time.process_time()
            assert len(matcher.find(text)) == 20
            durations.append(time.process_time() - start)
        return min(durations)

    assert measure_seconds(names) < 5 * measure_seconds(["bade koson"])
