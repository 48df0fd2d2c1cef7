"""Kaldi directories and tables of clips, as people write them."""

import csv
import io
import re

import builders
import pytest
from builders import write_text
from hypothesis import given
from hypothesis import strategies as st

from voxveil import corpora, text_files
from voxveil.audio.sources import WHOLE, Span
from voxveil.corpora import open_corpus
from voxveil.errors import InputError
from voxveil.schemas.tables import Clip
from voxveil.sheets import write_table
from voxveil.workflow.overlaps import overlapping


def test_kaldi_segments_texts_and_flac_commands(tmp_path):
    clips = open_corpus(builders.kaldi(tmp_path), kept=["gender"]).clips
    assert [(c.utterance_id, c.speaker_id, c.path.name, c.text, c.span) for c in clips] == [
        ("ann-1", "ann", "reco1.flac", "first words", Span(0.5, 2)),
        ("ann-2", "ann", "reco1.flac", "", Span(2.25, None)),
        ("bob-1", "bob", "reco2.flac", "other words", Span(1, 2.5)),
    ]
    assert all(clip.path.is_file() for clip in clips)
    assert clips[2].details == {"gender": "male"}


def test_kaldi_paths_may_start_from_the_recipes_folder(tmp_path):
    data = builders.kaldi(tmp_path / "data/train")
    (data / "audio").rename(tmp_path / "audio")
    assert open_corpus(data).clips[0].path == tmp_path / "audio/reco1.flac"
    builders.kaldi(data)
    with pytest.raises(InputError, match="could start from"):
        open_corpus(data)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("wav.scp", "flac -c -d -s", "sox", "line 2: voxveil runs no command"),
        ("wav.scp", "flac |", "flac | touch ran |", "line 2: voxveil runs no command"),
        ("wav.scp", "-s ", "--skip=100 ", "line 2: voxveil runs no command"),
        ("wav.scp", "audio/reco2.flac", "$(touch\\ ran)", "line 2: voxveil runs no command"),
        ("wav.scp", "reco2 flac", "reco1 flac", "line 2: reco1 has a second"),
        ("segments", "reco2", "reco3", "line 3: wav.scp has no line"),
        ("segments", "1 2.5", "3 2.5", "line 3: the clip must start"),
        ("segments", " 2.5", " nan", "'nan' is not a time"),
        ("utt2spk", "bob-1 bob", "", "utt2spk has no line for bob-1"),
        ("text", "bob-1", "bob-2", "segments has no line for bob-2"),
    ],
)
def test_a_faulty_kaldi_directory_is_refused_by_line(
    tmp_path, monkeypatch, name, old, new, message
):
    monkeypatch.chdir(tmp_path)
    path = builders.kaldi(tmp_path) / name
    write_text(path, path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        open_corpus(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: re.sub(r",(?! )", ";", text),
        lambda text: "\ufeffOur clips\r\n\r\n" + text.replace("\n", "\r\n") + ",,,,,\r\n",
        lambda text: text.replace("id,speaker,file", "ID,Speaker ID,File Name"),
        lambda text: text.replace("/", "\\"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, resave):
    path = builders.table(tmp_path)
    clean = open_corpus(path).clips
    assert (clean[1].utterance_id, clean[1].speaker_id, clean[1].text) == ("001", "01", "Words, 1")
    assert open_corpus(write_text(path, resave(path.read_text()))).clips == clean


@pytest.mark.parametrize(
    ("columns", "cells", "span"),
    [
        ("start,end,channel", "1.5,3,1", Span(1.5, 3, 1)),
        ("Start Time,End Time,Channel", "1:01.5,1:00:03,Left", Span(61.5, 3603, 0)),
        ("offset,duration", "0.1,0.2", Span(0.1, 0.3)),
        ("start,end", '"1,5",', Span(1.5)),
        ("Start Time (s),stop_time,channel_name", "2,4,News", Span(2, 4)),
        ("start,end", '"1,200.5",', Span(1200.5)),
        ("start,end", '"1.200,5","1 203,5"', Span(1200.5, 1203.5)),
        ("start,dur", "2,4", Span(2, 6)),
        ("duration,length,end_date", "2,32000,1999", WHOLE),
    ],
)
def test_a_table_says_where_a_clip_lies(tmp_path, columns, cells, span):
    path = write_text(tmp_path / "t.csv", f"path,speaker,{columns}\na.wav,ann,{cells}")
    assert open_corpus(path).clips[0].span == span


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,text\na.wav,x", "no column speaker_id"),
        ("path,speaker\n", "No clips found"),
        ("path,speaker\na.wav,", "line 2: the path and the speaker"),
        ("path,speaker,id\na.wav,x,7\nb.wav,x,7", "the id 7"),
        ("path,speaker,start_ms\na.wav,x,100", "start_ms may say where"),
        ("path,speaker,start,end_ms\na.wav,x,1,2000", "end_ms may say where"),
        ("path,speaker,start,end\na.wav,x,,2", "an end but no start"),
        ('path\tspeaker\ttext\tend\na.wav\tx\t"Two\nlines\t2', "line 2: a quote is not closed"),
        ('path,speaker,end\na.wav,x,"1,2,3"', "'1,2,3' is not a time"),
        ("path,speaker,start,length\na.wav,x,1,2", "length may say where"),
        ("path,speaker,onset,offset\na.wav,x,1,2", "onset may say where"),
        ("path,speaker,from,to\na.wav,x,1,2", "from may say where"),
        ("wav,spk_id,start,stop,duration\na.wav,x,0,48000,3", "Give them in seconds"),
        ("path,speaker,channel_id\na.wav,x,1", "channel_id may say where"),
        ('path,speaker,end\na.wav,x,"1,234"', "'1,234' is not a time"),
        ("path,speaker,channel\na.wav,x,agent", "not a channel"),
        ("path,speaker,language\na.wav,x,French", "not a language tag"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        open_corpus(write_text(tmp_path / "t.csv", text))


@pytest.mark.parametrize("column", ["speaker", "file", "start", "height"])
def test_no_id_or_path_can_be_kept(tmp_path, column):
    with pytest.raises(InputError, match=f"no column {column} that can be kept"):
        open_corpus(builders.table(tmp_path), kept=[column])


def test_input_past_a_limit_is_refused_unread(tmp_path, monkeypatch):
    path = builders.table(tmp_path)
    monkeypatch.setattr(corpora, "MAX_CLIPS", 3)
    with pytest.raises(InputError, match="over 3 clips"):
        open_corpus(path)
    with pytest.raises(InputError, match="line 1: over"):
        open_corpus(write_text(path, "x" * 2 * text_files.MAX_LINE))
    with path.open("wb") as file:
        file.truncate(text_files.MAX_BYTES + 1)
    with pytest.raises(InputError, match="is over 8 GB"):
        open_corpus(path)


@given(st.sampled_from("=+-@"), st.text("a(1"))
def test_a_written_cell_is_never_a_formula(sign, rest):
    write_table(file := io.BytesIO(), ".csv", ["text"], [{"text": f"{sign}{rest}a"}])
    lines = file.getvalue().decode().splitlines()
    assert list(csv.reader(lines))[1] == [f" {sign}{rest}a"]


@pytest.mark.parametrize(
    ("spans", "dropped"),
    [
        ([(0, 2, 0), (1.6, 4, 0), (0, 4, 1), (0, 2, 0)], []),
        ([(0, 9, 0), (1, 2, 1), (3, 4, 0), (8, None, None)], [2, 3]),
        ([(None, None, None), (5, 6, None)], [1]),
    ],
)
def test_no_speech_ships_in_two_clips(spans, dropped):
    clips = [
        Clip(str(number), "s", None, "a", None, "en", None, [], "", 1, "", None, *span)
        for number, span in enumerate(spans)
    ]
    assert sorted(map(int, overlapping(clips))) == dropped


def test_a_hugging_face_folder_goes_by_its_table_and_not_by_its_subfolders(tmp_path):
    builders.table(tmp_path, "metadata.csv")
    assert {clip.speaker_id for clip in open_corpus(tmp_path).clips} == {"00", "01"}
