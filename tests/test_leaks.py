"""Nothing of the source's names and metadata reaches a release, and a check stands behind that."""

import dataclasses
import io
import json
import os
import re

import builders
import pytest
import soundfile
from builders import RATE, buzz, contents, rows, write_text
from lhotse.kaldi import load_kaldi_data_dir

import voxveil
from voxveil import spools
from voxveil.audio.encoding import encode, is_bare
from voxveil.corpora import open_corpus, table
from voxveil.corpora.base import Listing
from voxveil.release.contents import _read
from voxveil.release.leaks import LeakError, check_tables
from voxveil.schemas.tables import ReleasedClip
from voxveil.storage import file_sha256

QUICK = {"method": "mcadams", "skip_audit": True, "workers": 1}
CV_ROW = "MARK{1}\tMARK{0}.mp3\tWords\tMARK\tMARK\tMARK\tMARK\tMARK\tMARK\tMARK\tMARK\n"
# By layout: where clip 0 of speaker 1 lies, and each table's header and its line for that clip.
MARKED = {
    "librispeech": (
        "MARK/MARK{1}/MARK/MARK{1}-MARK-MARK{0}.flac",
        {
            "MARK/MARK{1}/MARK/MARK{1}-MARK.trans.txt": ("", "MARK{1}-MARK-MARK{0} WORDS\n"),
            "SPEAKERS.TXT": ("; MARK\n", "MARK{1} | F | MARK | 1.0 | MARK\n"),
        },
    ),
    "common_voice": (
        "clips/MARK{0}.mp3",
        {"MARK.tsv": ("\t".join([*builders.CV_COLUMNS, "MARK\n"]), CV_ROW)},
    ),
    "aishell": ("wav/MARK{1}/MARK{1}/MARK{0}.wav", {"transcript/MARK.txt": ("", "MARK{0} 你好\n")}),
    "kaldi": (
        "MARK/MARK{0}.wav",
        {
            "wav.scp": ("", "MARKr{0} MARK/MARK{0}.wav\n"),
            "segments": ("", "MARK{0} MARKr{0} 0.123 1.357\n"),
            "utt2spk": ("", "MARK{0} MARK{1}\n"),
            "text": ("", "MARK{0} words\n"),
            "utt2lang": ("", "MARK{0} MARK\n"),
        },
    ),
    "table": (
        "audio/MARK{0}.wav",
        {
            "MARK.csv": (
                "MARK\nid,path,speaker,text,split,gender,start,end,MARK\n",
                "../MARK{0},audio/MARK{0}.wav,../../MARK{1},Words,MARK,MARK,0.123,1.357,MARK\n",
            )
        },
    ),
    "folders": ("MARK{1}/MARK/MARK{0}.flac", {"MARK{1}/MARK/MARK{0}.txt": ("", "Words")}),
}


def tagged(path, seed=0, **options):
    with soundfile.SoundFile(path, "w", RATE, 1, **options) as file:
        file.artist = file.title = file.comment = "MARK"
        file.write(buzz(seed))


def marked(root, layout):
    place, tables = MARKED[layout]
    for ids in enumerate("aabb"):
        tagged(path := write_text(root / place.format(*ids), ""), ids[0])
        os.utime(path, (10**9, 10**9))
        for name, (header, line) in tables.items():
            path = root / name.format(*ids)
            write_text(path, (path.read_text() if path.exists() else header) + line.format(*ids))
    return root


@pytest.mark.parametrize("layout", MARKED)
def test_a_marker_in_every_id_tag_name_and_column_is_nowhere_in_the_release(
    tmp_path, monkeypatch, layout
):
    monkeypatch.setattr(spools, "HELD", 3)  # so that each layout is also read as a large one is
    corpus, out = marked(tmp_path / "MARK", layout), tmp_path / "out"
    summary = voxveil.sanitize(corpus, out, work=tmp_path / "MARK.work", **QUICK)
    assert (summary.layout, summary.released, summary.speakers) == (layout, 4, 2)
    public = rows(out / "manifest.parquet")
    for name, data in contents(out).items():
        assert not re.search(rb"MARK|0\.123|1\.357", name.encode() + data), name
        assert (out / name).stat().st_mtime > 10**9
    assert "MARK" not in str(public)
    assert {path.name for path in tmp_path.iterdir()} == {"MARK", "MARK.work", "out"}
    # No label, split or time ties one speaker's clips together.
    assert len({row["speaker_id"] for row in public}) == 4
    assert len({(*row["splits"], (out / row["path"]).stat().st_mtime) for row in public}) == 1
    assert voxveil.verify(out).clips == 4
    if layout == "kaldi":
        monkeypatch.chdir(out)
        recordings, supervisions, _ = load_kaldi_data_dir(out, RATE)
        assert [recording.load_audio().shape for recording in recordings] == [(1, 19_744)] * 4
        assert [segment.text for segment in supervisions] == ["words"] * 4


def test_a_field_that_is_let_through_stops_the_release(tmp_path, monkeypatch):
    corpus, out = builders.table(tmp_path / "corpus"), tmp_path / "out"
    statement = {"licence": "CC BY 4.0", "credit": "<b>Us</b> [x](y)"}
    summary = voxveil.sanitize(corpus, out, keep_columns="Age", **statement, **QUICK)
    assert "single out some speakers" in " ".join(summary.warnings)
    ages = sorted(clip.details["age"] for clip in open_corpus(out, kept=["age"]).clips)
    assert ages == ["sixties", "sixties", "twenties", "twenties"]
    card = (out / "DATA_CARD.md").read_text()
    assert "still applies: CC BY 4.0" in card
    assert r"Credit: \<b\>Us\</b\> \[x\](y)" in card
    assert json.loads((out / "release.json").read_text())["credit"] == statement["credit"]

    before, rename = contents(out), table.rename
    monkeypatch.setattr(
        table, "rename", lambda c, p: dataclasses.replace(rename(c, p), speaker_id=c.speaker_id)
    )
    with pytest.raises(LeakError, match="an id that is no pseudonym"):
        voxveil.sanitize(corpus, out, **QUICK)
    assert contents(out) == before


CLIPS = [ReleasedClip(f"c{n}", "s", f"s/c{n}.wav", f"Text {n}", "en", [], 1.5, "") for n in (1, 2)]


@pytest.mark.parametrize(
    ("clips", "name", "cells", "message"),
    [
        (CLIPS[::-1], "text", [], "not in the order"),
        ([dataclasses.replace(CLIPS[0], path="ann/c1.wav")], "text", [], "a path or a split"),
        ([dataclasses.replace(CLIPS[0], splits=["ann"])], "text", [], "a path or a split"),
        (CLIPS, "ann.txt", [], "has a name that"),
        (CLIPS, "text", [("c1", "ann")], "row 1 of text"),
        (CLIPS, "text", [("c1", "Text 2")], "row 1 of text"),
        (CLIPS, "text", [("c1", 12.25)], "row 1 of text"),
        (CLIPS, "text", [("c1", 1.5), ("s", "ann")], "row 2 of text"),
        (CLIPS, "s/c1.txt", [("ann",)], "row 1 of"),
        (CLIPS, "text", [("c2",), ("c1",)], "not in the order"),
    ],
)
def test_each_kind_of_leak_is_caught(clips, name, cells, message):
    allowed = ({}, ["s", "c1", "c2"], ["text"])
    check_tables(CLIPS, [Listing.joined("text", [("c1", "Text 1", "s", 0, 1.5)])], *allowed)
    with pytest.raises(LeakError, match=message) as caught:
        check_tables(clips, [Listing.joined(name, cells)], *allowed)
    assert "ann" not in str(caught.value)


@pytest.mark.parametrize("container", ["wav", "flac"])
def test_tags_are_seen_and_stop_the_release(tmp_path, container):
    tagged(file := io.BytesIO(), format=container)
    assert not is_bare(file.getvalue())
    (path := tmp_path / "staged").write_bytes(file.getvalue())
    with pytest.raises(LeakError, match="carries tags"):
        _read(dataclasses.replace(CLIPS[0], sha256=file_sha256(path)), [path])
    assert is_bare(bare := encode(buzz(), container))
    assert not is_bare(bare[:20])
