"""File names and ids match whether they are composed (NFC) or decomposed (NFD)."""

import itertools

import pytest
from builders import write_text

from voxveil.corpora import open_corpus
from voxveil.release.withdrawals import Entry, Withdrawals
from voxveil.schemas.tables import LEDGER, LedgerEntry
from voxveil.settings import Settings
from voxveil.workflow.starting import open_source
from voxveil.workspace import open_workspace

NFC, NFD = "Zo\u00eb", "Zoe\u0308"
# By layout: the audio file, named by {0}, and the text files, which spell it as {1}.
LAYOUTS = {
    "table": ("{0}/{0}.wav", {"clips.csv": "path,speaker,text\n{1}/{1}.wav,s,Words"}),
    "kaldi": (
        "{0}/{0}.wav",
        {"wav.scp": "{1} {1}/{1}.wav", "utt2spk": "{0} s", "text": "{0} Words"},
    ),
    "common_voice": ("clips/{0}.mp3", {"train.tsv": "client_id\tpath\tsentence\ns\t{1}\tWords"}),
    "spontaneous_speech": (
        "audios/{0}.mp3",
        {"ss-corpus-en.tsv": "client_id\taudio_file\ttranscription\ns\t{1}.mp3\tWords"},
    ),
    "librispeech": ("1/2/1-2-{0}.flac", {"1/2/1-2.trans.txt": "1-2-{1} Words"}),
    "aishell": ("wav/s/{0}.wav", {"transcript/t.txt": "{1} Words"}),
    "folders": ("s/{0}.wav", {"s/{1}.txt": "Words"}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("forms", list(itertools.permutations((NFC, NFD))))
def test_a_file_is_found_in_the_other_form(tmp_path, layout, forms):
    audio_name, text_files = LAYOUTS[layout]
    audio_path = write_text(tmp_path / audio_name.format(*forms), "audio")
    for name, text in text_files.items():
        write_text(tmp_path / name.format(*forms), text.format(*forms))
    clips = open_corpus(tmp_path, layout).clips
    assert [(clip.path, clip.text) for clip in clips] == [(audio_path, "Words")]


def list_speaker_ids(tmp_path, speaker_ids, **options):
    rows = "".join(f"{index}.wav,{name}\n" for index, name in enumerate(speaker_ids))
    path = write_text(tmp_path / "clips.csv", f"path,speaker\n{rows}")
    settings = Settings.of(corpus=path, out=tmp_path / "out", **options)
    return [clip.speaker_id for clip in open_source(settings).clips]


def test_both_forms_of_a_speaker_id_are_one_speaker_in_the_first_spelling(tmp_path):
    assert list_speaker_ids(tmp_path, [NFD, NFC, "Zoe"]) == [NFD, NFD, "Zoe"]


@pytest.mark.parametrize(
    ("published", "replace", "expected"),
    [
        ({"1": NFC}, False, [NFC, NFC, NFC]),
        ({"0": NFD, "1": NFC}, False, [NFD, NFC, NFD]),
        ({"0": NFD, "1": NFC}, True, [NFD, NFD, NFD]),
    ],
)
def test_published_clips_keep_their_spelling(tmp_path, published, replace, expected):
    entries = [
        LedgerEntry(name, speaker_id, name, "released", None, f"{name}.wav", None, f"{name}.wav")
        for name, speaker_id in published.items()
    ]
    with open_workspace(tmp_path / "out.work", None) as workspace:
        workspace.write(LEDGER, entries, "publish")
    assert list_speaker_ids(tmp_path, [NFD, NFC, NFC], replace=replace) == expected


def test_a_withdrawal_covers_both_forms(tmp_path):
    withdrawals = write_text(tmp_path / "withdrawals.csv", f"speaker_id\n{NFC}\n")
    assert list_speaker_ids(tmp_path, [NFD, NFC], withdrawals=withdrawals) == [NFC, NFC]


def test_withdrawing_a_speaker_covers_every_unicode_form_of_the_id():
    composed, decomposed = "Ren\u00e9e", "Rene\u0301e"
    for requested, stored in ((composed, decomposed), (decomposed, composed)):
        assert Withdrawals([Entry(requested)]).cover(stored, "clip")
    assert not Withdrawals([Entry(composed)]).cover("Renee", "clip")
