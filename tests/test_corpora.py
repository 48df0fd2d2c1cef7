import functools
import io
import os
import re
import shutil
import tarfile

import builders
import pytest
from builders import CV_COLUMNS, write_clip, write_text
from corpus_builders import build_spontaneous_speech
from hypothesis import given
from hypothesis import strategies as st

from voxveil.corpora import open_corpus
from voxveil.errors import InputError
from voxveil.keys import Key
from voxveil.release.leaks import check_tables
from voxveil.release.pseudonyms import Pseudonyms
from voxveil.schemas.tables import Clip, ReleasedClip


def by_id(path):
    return {clip.utterance_id: clip for clip in open_corpus(path).clips}


def test_librispeech_from_its_root_or_from_one_subset(tmp_path):
    root = builders.librispeech(tmp_path)
    for path, splits in ((root, ("dev-clean",)), (root / "dev-clean", ())):
        clips = by_id(path)
        clip = clips["60-121082-0001"]
        assert len(clips) == 6
        assert (clip.speaker_id, clip.session_id, clip.text) == ("60", "121082", "WORDS OF 1")
        assert (clip.sex, clip.splits) == ("male", splits)


def test_librispeech_lists_a_clip_that_only_its_transcript_or_only_its_audio_names(tmp_path):
    chapter = builders.librispeech(tmp_path) / "dev-clean/19/198"
    (chapter / "19-198-0000.flac").rename(chapter / "19-198-0009.flac")
    clips = by_id(tmp_path)
    assert not clips["19-198-0000"].path.exists()
    assert clips["19-198-0009"].text is None


AWKWARD = ['"An open quote', "NA", "a\u2028b", " =1+1 ", "null", "a\x85b\x0cc"]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n",
        lambda text: "Exported clips\n\n" + text.replace("client_id", "Client_ID") + "\t\t\t\n",
        lambda text: text.replace(".mp3", ""),
        lambda text: text + text,
        lambda text: re.sub(r"[^\t\n]+", lambda cell: '"' + cell[0].replace('"', '""') + '"', text),
    ],
)
def test_common_voice_as_people_save_it(tmp_path, resave):
    root = builders.common_voice(tmp_path, AWKWARD)
    table = root / "validated.tsv"
    write_text(table, resave(table.read_bytes().decode()))
    clips = open_corpus(root).clips
    assert [clip.text for clip in clips] == AWKWARD
    assert all(clip.path.is_file() and clip.language == "fr" for clip in clips)
    assert [clip.splits for clip in clips[:2]] == [("train", "validated"), ("validated",)]


@pytest.mark.parametrize(
    "columns", [CV_COLUMNS[:8], [*CV_COLUMNS[:2], "sentence_id", *CV_COLUMNS[2:], "variant"]]
)
def test_common_voice_columns_are_found_by_name(tmp_path, columns):
    clip = open_corpus(builders.common_voice(tmp_path, columns=columns)).clips[1]
    assert (clip.speaker_id, clip.text) == ("b" * 128, "Deux.")
    assert (clip.sex, clip.language) == ("female", "fr")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("client_id", "who", "no column client_id"),
        ("\t", ";", "tab-separated"),
        ("Deux.", "De\tux.", "line 3: 11 cells under 10 columns"),
        ("fr\tPRIVATE", "\tfr\t", "11 cells under 10 columns"),
        ("Deux.", "De\nux.", "line 3"),
        ("common_voice_fr_18000001", "../../secret", "inside clips/"),
        ("18000001", "18000000", "another client_id"),
    ],
)
def test_a_common_voice_table_that_cannot_be_trusted_is_refused(tmp_path, old, new, message):
    table = builders.common_voice(tmp_path) / "validated.tsv"
    write_text(table, table.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        open_corpus(tmp_path)


def test_common_voice_cells_are_never_formulas(tmp_path):
    sentences = ["=1+1", "@SUM(A1)", '"=1+1"', '"Plain"']
    clips = [
        ReleasedClip(f"c{index}", "s", f"clips/c{index}.flac", text, "fr", ["train"], 1, "")
        for index, text in enumerate(sentences)
    ]
    corpus = open_corpus(builders.common_voice(tmp_path))
    listing = next(corpus.layout.listings(tmp_path, clips, {"c3": {"age": "=A1"}}))
    listing.render(listing.rows, file := io.BytesIO())
    rows = [line.split("\t") for line in file.getvalue().decode().splitlines()[1:]]
    assert [row[2] for row in rows] == [" =1+1", " @SUM(A1)", ' "=1+1"', '"Plain"']
    assert rows[3][CV_COLUMNS.index("age")] == " =A1"


def test_spontaneous_speech_has_speakers_and_transcripts_but_no_reported_clip(tmp_path, caplog):
    corpus = open_corpus(build_spontaneous_speech(tmp_path), kept=["age"])
    assert [(c.speaker_id, c.text, c.language, c.splits, c.details) for c in corpus.clips] == [
        (f"PRIVATE{index}", f"Réponse {index}", "fr", ("train",), {"age": "thirties"})
        for index in range(3)
    ]
    assert "reported" in caplog.text
    assert "spontaneous-speech-fr-3.mp3" in caplog.text
    write_text(tmp_path / "ss-reported-audios-fr.tsv", "audio_id\treason\n1\tother\n")
    assert [clip.speaker_id for clip in open_corpus(tmp_path).clips] == ["PRIVATE0", "PRIVATE2"]


def test_a_table_in_another_encoding_is_named(tmp_path):
    table = builders.common_voice(tmp_path) / "validated.tsv"
    table.write_bytes(table.read_text().encode("utf-16"))
    with pytest.raises(InputError, match=r"validated\.tsv is not UTF-8"):
        open_corpus(tmp_path)


def test_aishell_keeps_a_clip_with_no_transcript(tmp_path):
    clips = by_id(builders.aishell(tmp_path))
    first = clips["BAC009S0002W0121"]
    assert (first.speaker_id, first.text, first.language) == ("S0002", "居民 部门 0", "zh")
    assert clips["BAC009S0724W0122"].text is None


def test_aishell_that_is_still_packed_is_never_a_smaller_corpus(tmp_path):
    speaker = builders.aishell(tmp_path) / "wav/train/S0002"
    with tarfile.open(tmp_path / "wav/S0002.tar.gz", "w:gz") as archive:
        archive.add(speaker, "train/S0002")
    assert len(by_id(tmp_path)) == 4
    for remove in (next(speaker.iterdir()).unlink, lambda: shutil.rmtree(speaker)):
        remove()
        with pytest.raises(InputError, match=r"(?s)S0002\.tar\.gz.*tar xf"):
            open_corpus(tmp_path)


def test_folders_take_any_names_and_ignore_litter(tmp_path):
    for name in ("007/a b.WAV", "李 雷/day.1/é.flac", "007/._a b.wav", ".trash/x.wav"):
        write_clip(tmp_path / name)
    write_text(tmp_path / "007/a b.txt", "\ufeffHello\r\nthere\r\n")
    write_text(tmp_path / "007/phone.m4a", "not decoded while listing")
    (tmp_path / "007/loop").symlink_to(tmp_path)
    found = {name: (clip.speaker_id, clip.text) for name, clip in by_id(tmp_path).items()}
    assert found == {
        "007/a b": ("007", "Hello there"),
        "007/phone": ("007", None),
        "李 雷/day.1/é": ("李 雷", None),
    }


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "No clips found"),
        (["ann/a.wav", "ann/a.flac"], "the id ann/a"),
        (["a.wav", "b.wav"], "outside any speaker's folder: a.wav, b.wav"),
        (["wav48/p225/a.wav", "wav48/p226/a.wav"], "do not look like speakers"),
        (["v6/fr/clips/a.mp3"], "All clips lie in subfolders"),
        (["train/ann/a.wav", "test/bob/a.wav"], "do not look like speakers"),
        ([os.fsdecode(b"ann/\xe9.wav")], "not UTF-8"),
    ],
)
def test_a_folder_that_is_not_one_per_speaker_is_refused(tmp_path, names, message):
    for name in names:
        write_text(tmp_path / name, "")
    with pytest.raises(InputError, match=message):
        open_corpus(tmp_path)


@pytest.mark.parametrize(
    "build", [builders.common_voice, build_spontaneous_speech, builders.aishell, builders.kaldi]
)
def test_the_folder_above_a_corpus_is_not_taken_for_one_speaker(tmp_path, build):
    inner = build(tmp_path / "inner")
    with pytest.raises(InputError, match=re.escape(f"Give {inner} instead")):
        open_corpus(tmp_path)


TABLE_PATH = r"audio/speaker-[0-9a-f]{8}/clip-[0-9a-f]{12}"
LAYOUT_CASES = {
    "librispeech": (builders.librispeech, r"dev-clean/(\d{6})/(\d{8})/\1-\2-\d{4}"),
    "common_voice": (builders.common_voice, r"clips/common_voice_fr_\d{9}"),
    "spontaneous_speech": (build_spontaneous_speech, r"audios/spontaneous-speech-fr-\d{9}"),
    "aishell": (builders.aishell, r"wav/(train|dev)/(S\d{4})/BAC009\2W\d{4}"),
    "folders": (builders.folders, r"speaker-[0-9a-f]{8}/clip-[0-9a-f]{8}"),
    "kaldi": (builders.kaldi, r"wav/(s[0-9a-f]{10})/\1-[0-9a-f]{8}"),
    **{
        suffix: (functools.partial(builders.table, name=f"PRIVATE.{suffix}"), TABLE_PATH)
        for suffix in ("csv", "tsv", "jsonl", "parquet")
    },
}
texts = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1).map(str.strip)
texts |= st.sampled_from(['"Open', '"Quoted"', "=1+1", "- a; b, c", "NA", "# x", "```"])


@pytest.fixture(scope="module", params=LAYOUT_CASES)
def source(request, tmp_path_factory):
    build, grammar = LAYOUT_CASES[request.param]
    return open_corpus(build(tmp_path_factory.mktemp("source"))), grammar


@given(text=texts.filter(bool), key=st.binary(min_size=1))
def test_what_a_layout_writes_it_reads_back(source, tmp_path_factory, text, key):
    (corpus, grammar), out = source, tmp_path_factory.mktemp("out")
    pseudonyms, released = Pseudonyms(Key(key), [], set()), []
    for c in corpus.clips:
        ids = (c.utterance_id, c.speaker_id, c.session_id, str(c.path))
        clip = Clip(*ids, text, "fr", c.sex, list(c.splits), None, 1, "ok", None)
        n = corpus.layout.rename(clip, pseudonyms)
        assert re.fullmatch(grammar, n.stem)
        path = f"{n.stem}.{corpus.layout.CONTAINER or 'wav'}"
        released.append(
            ReleasedClip(n.utterance_id, n.speaker_id, path, text, "fr", n.splits, 1, "")
        )
        write_text(out / path, "")
    released.sort(key=lambda clip: clip.path)
    listings = functools.partial(corpus.layout.listings, corpus.path, released, {})
    issued = (row.pseudonym for row in pseudonyms.issued)
    check_tables(released, listings(), {}, issued, corpus.layout.WORDS)
    for listing in listings():
        with write_text(out / listing.path, "").open("wb") as file:
            listing.render(listing.rows, file)
    assert "PRIVATE" not in str(builders.contents(out))

    again = open_corpus(out)
    assert again.layout_name == corpus.layout_name
    assert [
        (c.utterance_id, c.speaker_id, c.path, c.text.lstrip(), list(c.splits)) for c in again.clips
    ] == [
        (c.utterance_id, c.speaker_id, out / c.path, text, c.splits)
        for c in sorted(released, key=lambda clip: clip.utterance_id)
    ]
    assert not any(clip.sex for clip in again.clips)
