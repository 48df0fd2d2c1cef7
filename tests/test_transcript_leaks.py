"""The leak check finds source metadata in transcripts, whatever the corpus reader did."""

import builders
import pytest
from builders import write_clip, write_text
from corpus_builders import build_spontaneous_speech

import voxveil
from voxveil.corpora import open_corpus
from voxveil.corpora.base import Listed
from voxveil.errors import InputError
from voxveil.release.transcript_leaks import TranscriptLeakDetector
from voxveil.schemas.tables import LEDGER, LedgerEntry
from voxveil.settings import Settings
from voxveil.workflow.starting import open_source, start
from voxveil.workspace import open_workspace

FAST_OPTIONS = {"method": "mcadams", "skip_audit": True, "workers": 1}
SOURCE_CLIPS = [
    Listed("19-198-0001", "ann", "/data/Ann Lee 1.flac"),
    Listed("BAC009S0002W0122", "c0ffee1234567890", "/data/seven.wav"),
    Listed("2020-01-31", "1", "/data/12345678.wav"),
]


def find_leak_kinds(text, tables=()):
    return [
        kind for _, kind in TranscriptLeakDetector(SOURCE_CLIPS, tables).find_leaks([("u", text)])
    ]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        *((f"Come.\nunlisted.flac{d}bob{d}Now.", "another row") for d in (*",;|\t", ", ")),
        ("Come.|unlisted.flac|bob", "another row"),
        ("Come.\nbob,unlisted.MP3,Now.", "another row"),
        ("It is in /data/Ann Lee 1.flac now", "source file"),
        ("ONE 19-198-0001 TWO", "source clip"),
        ("ONE19-198-0001 TWO", "source clip"),
        ("你好BAC009S0002W0122 再见", "source clip"),
        ("Hello c0ffee1234567890", "or speaker"),
    ],
)
def test_source_metadata_in_a_text_is_found(text, kind):
    (found_kind,) = find_leak_kinds(text)
    assert kind in found_kind


@pytest.mark.parametrize("delimiter", ",;|\t")
def test_a_cell_of_another_column_is_found_from_the_raw_table(tmp_path, delimiter):
    lines = 'A title\npath,speaker,text,note\na.wav,s,"Come here,in debt"\n'
    table = write_text(tmp_path / "t.csv", lines.replace(",", delimiter))
    assert find_leak_kinds(f"Come here{delimiter}in debt", [table]) == ["cells of another column"]


@pytest.mark.parametrize(
    "text",
    [
        "ann, it was seven; call 12345678 on 2020-01-31",
        "Play song.mp3, then eleven.wav; thanks",
        "H E L L O | A N N |",
        "1,000 men,and more",
        "One line,\nand another; then a third",
        "打开,歌曲.mp3,好吗",
    ],
)
def test_ordinary_transcripts_raise_no_alarm(tmp_path, text):
    table = write_text(tmp_path / "t.csv", f'path,speaker,text\na.wav,1,"{text}"\n')
    assert find_leak_kinds(text, [table]) == []


@pytest.mark.parametrize("name", ["LibriSpeech", "data_aishell", "common_voice/en"])
def test_real_transcripts_raise_no_alarm(real_corpora, name):
    clips = open_corpus(real_corpora / name).clips
    texts = [(clip.utterance_id, clip.text) for clip in clips if clip.text]
    assert texts
    assert not list(TranscriptLeakDetector(clips, []).find_leaks(texts))


def test_merged_rows_stop_a_release(tmp_path):
    write_clip(tmp_path / "corpus/a.wav")
    row = r'{"path": "a.wav", "speaker": "s", "text": "Come.\nSECRET.wav|SECRET|Now."}'
    table = write_text(tmp_path / "corpus/clips.jsonl", row)
    with pytest.raises(InputError, match=r"leak check.*a \(another row") as caught:
        voxveil.sanitize(table, tmp_path / "out", **FAST_OPTIONS)
    assert "SECRET" not in str(caught.value)
    assert not (tmp_path / "out").exists()


def build_merged_rows(root):
    table = write_text(root / "t.csv", 'path|speaker|text\na.wav|s|"Come.\nb.wav|s|Now."')
    return table, root / "a.wav", "Come.\nb.wav|s|Now."


def build_linked_transcript(root):
    clip_path = write_clip(root / "ann/a.wav")
    clip_path.with_suffix(".txt").symlink_to(write_text(root.parent / "note.txt", "Secret"))
    return root, clip_path, "Secret"


def build_reported_clip(root):
    return build_spontaneous_speech(root), root / "audios/spontaneous-speech-fr-3.mp3", None


@pytest.mark.parametrize("build", [build_merged_rows, build_linked_transcript, build_reported_clip])
def test_a_published_leak_stops_the_run_until_replace_is_given(tmp_path, build):
    corpus, source_path, text = build(tmp_path / "corpus")
    entry = LedgerEntry("u", "s", str(source_path), "released", None, "a.wav", text, "audio/a.wav")
    with open_workspace(tmp_path / "out.work", None) as workspace:
        workspace.write(LEDGER, [entry], "publish")

    def start_job(**options):
        settings = Settings.of(corpus=corpus, out=tmp_path / "out", dry_run=True, **options)
        with start("protect", settings, open_source(settings)) as job:
            return job

    with pytest.raises(InputError, match=r"(?s)already published leak: u \(.*--replace"):
        start_job()
    assert not any("b.wav" in (clip.text or "") for clip in start_job(replace=True).corpus.clips)


def test_spontaneous_speech_is_released_in_its_own_layout(tmp_path):
    corpus, out = build_spontaneous_speech(tmp_path / "corpus"), tmp_path / "out"
    summary = voxveil.sanitize(corpus, out, **FAST_OPTIONS)
    assert (summary.released, summary.speakers) == (3, 3)
    assert sorted(clip.text for clip in open_corpus(out).clips) == [
        f"Réponse {i}" for i in range(3)
    ]
    assert not any(b"PRIVATE" in data for data in builders.contents(out).values())
    assert voxveil.verify(out).clips == 3
