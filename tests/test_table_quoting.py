"""Quotation marks, separators and line breaks in cells never move text between cells."""

import csv
import io
import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from builders import write_text
from hypothesis import given, settings
from hypothesis import strategies as st

from voxveil.corpora import open_corpus
from voxveil.errors import InputError
from voxveil.release.withdrawals import read_list
from voxveil.sheets import read_table

DELIMITERS = ",;|\t"
DIALOGUE = ['"Come here.', "I need you.", 'Right now."', "She left.", '"Wait."']
COLUMNS = ("path", "speaker_id", "text", "note")
MARKER = re.compile(r"r\d+(?:path|speaker_id|text|note)")


def write_unquoted_table(path, rows, delimiter):
    return write_text(path, "".join(f"{delimiter.join(row)}\n" for row in rows))


def write_quoted_table(path, rows, delimiter, quoting=csv.QUOTE_MINIMAL):
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(rows)
    return write_text(path, text.getvalue())


@pytest.mark.parametrize("delimiter", [*DELIMITERS, ", "])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_dialogue_across_rows_keeps_its_rows_and_quotes(tmp_path, delimiter, order):
    rows = [COLUMNS, *((f"{index}.flac", "ann", text) for index, text in enumerate(DIALOGUE))]
    rows = [[row[index] for index in order] for row in rows]
    clips = open_corpus(write_unquoted_table(tmp_path / "clips.csv", rows, delimiter)).clips
    assert [(clip.speaker_id, clip.text) for clip in clips] == [("ann", t) for t in DIALOGUE]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('a.wav,s,"One\nb.wav,s,Two"', ['"One', 'Two"']),
        (
            'a.wav,s,"One,n\nb.wav,s,"Two, three",n\nc.wav,s,Four",n',
            ['"One', "Two, three", 'Four"'],
        ),
        ('a.wav,s,"Never closed,n\nb.wav,s,Two,n', ['"Never closed', "Two"]),
        ('a.wav,s,"Yes" she said,n', ['"Yes" she said']),
        ('a.wav,s,"One\nwell, yes, I do, now",n', ["One\nwell, yes, I do, now"]),
        ('a.wav,s,"One, two"\nb.wav,s,"1,000 men"', ["One, two", "1,000 men"]),
    ],
)
def test_quoted_cells_and_literal_quotes_are_distinguished(tmp_path, body, expected):
    path = write_text(tmp_path / "clips.csv", f"{','.join(COLUMNS)}\n{body}\n")
    assert [clip.text for clip in open_corpus(path).clips] == expected


@pytest.mark.parametrize("body", ['a.wav,s,"One,note"', 'a.wav,s,"One,n\nb,s,Two",n'])
def test_ambiguous_quotes_are_refused_by_line(tmp_path, body):
    path = write_text(tmp_path / "clips.csv", f"{','.join(COLUMNS)}\n{body}\n")
    with pytest.raises(InputError, match="line 2: a pair of quotation marks"):
        open_corpus(path)


@pytest.mark.parametrize("delimiter", DELIMITERS)
def test_a_cell_whose_lines_resemble_rows_is_never_split(tmp_path, delimiter):
    text = f"One{delimiter}two\n{delimiter.join('abc')}"
    rows = [COLUMNS, ("a.wav", "s", text, "n")]
    path = write_quoted_table(tmp_path / "clips.csv", rows, delimiter, csv.QUOTE_ALL)
    assert [clip.text for clip in open_corpus(path).clips] == [text]
    with pytest.raises(InputError, match="line 2: a pair of quotation marks"):
        open_corpus(write_quoted_table(path, rows, delimiter))


@pytest.mark.parametrize("delimiter", DELIMITERS)
def test_quotes_in_notes_hide_no_withdrawal(tmp_path, delimiter):
    rows = [("speaker_id", "note"), *((f"s{i}", text) for i, text in enumerate(DIALOGUE))]
    entries, _ = read_list(write_unquoted_table(tmp_path / "list.csv", rows, delimiter))
    assert [entry.speaker_id for entry in entries] == ["s0", "s1", "s2", "s3", "s4"]


def test_quotes_join_no_rows_of_a_single_column(tmp_path):
    path = write_text(tmp_path / "list.csv", 'keyword\n"Ann\nBob\nCy"\n')
    rows = read_table(path, {"keyword": ()}, ["keyword"]).rows
    assert [row["keyword"] for _, row in rows] == ['"Ann', "Bob", 'Cy"']


def test_quotes_join_no_last_cell_to_the_next_first(tmp_path):
    path = write_text(tmp_path / "t.csv", 'note,path,speaker,text\nn,a.wav,s,"One\nn",b.wav,s,Two')
    assert [clip.text for clip in open_corpus(path).clips] == ['"One', "Two"]


def remove_characters(rows, characters):
    return [[re.sub(f"[{characters}]", "", cell).strip() for cell in row] for row in rows]


def write_corpus(root, dialect, delimiter, rows):
    """Write `rows`, header first. Return the corpus path and the rows that the dialect can hold."""
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    if dialect == "jsonl":
        return write_text(root / "clips.jsonl", "\n".join(map(json.dumps, records))), rows
    if dialect == "parquet":
        pq.write_table(pa.Table.from_pylist(records), root / "clips.parquet")
        return root / "clips.parquet", rows
    if dialect == "unquoted":
        rows = remove_characters(rows, f"\n{delimiter}")
        return write_unquoted_table(root / "clips.csv", rows, delimiter), rows
    if dialect in ("minimal", "all"):
        quoting = csv.QUOTE_ALL if dialect == "all" else csv.QUOTE_MINIMAL
        return write_quoted_table(root / "clips.csv", rows, delimiter, quoting), rows
    rows = remove_characters(rows, "\n\t")
    if dialect == "kaldi":
        for name, column in (("wav.scp", "path"), ("utt2spk", "speaker_id"), ("text", "text")):
            lines = [(f"u{i}", row[rows[0].index(column)]) for i, row in enumerate(rows[1:])]
            write_unquoted_table(root / name, lines, " ")
        return root, rows
    is_spontaneous = dialect == "spontaneous_speech"
    names = {"speaker_id": "client_id", "text": "transcription" if is_spontaneous else "sentence"}
    names |= {"path": "audio_file"} if is_spontaneous else {}
    renamed = [[names.get(name, name) for name in rows[0]], *rows[1:]]
    (root / ("audios" if is_spontaneous else "clips")).mkdir()
    table = root / ("ss-corpus-en.tsv" if is_spontaneous else "train.tsv")
    if dialect == "quoted_common_voice":
        write_quoted_table(table, renamed, "\t", csv.QUOTE_ALL)
    else:
        write_unquoted_table(table, renamed, "\t")
    return root, rows


def check_cells_stay_apart(root, dialect, delimiter, rows):
    """Assert that each clip has its own cells only. Return False if the table is refused."""
    path, rows = write_corpus(root, dialect, delimiter, rows)
    try:
        clips = open_corpus(path).clips
    except InputError as error:
        if "a pair of quotation marks" not in str(error):
            raise
        assert dialect in ("unquoted", "minimal")
        return False
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    for index, (clip, record) in enumerate(zip(clips, records, strict=True)):
        assert (clip.path.name, clip.speaker_id) == (record["path"], record["speaker_id"])
        assert set(MARKER.findall(clip.text)) == {f"r{index}text"}
        if dialect in ("unquoted", "spontaneous_speech"):  # a lone "cell" may be either dialect's
            assert clip.text.replace('"', "").split() == record["text"].replace('"', "").split()
        else:
            assert clip.text.split() == record["text"].split()
    return True


@st.composite
def draw_table(draw):
    noise = st.lists(st.sampled_from([*'"""\n ', *DELIMITERS, ", ", "word"]), max_size=3)
    header = draw(st.permutations(COLUMNS))
    rows = [header]
    for index in range(draw(st.integers(2, 4))):
        cells = {"path": f"r{index}path.wav", "speaker_id": f"r{index}speaker_id"}
        for column in ("text", "note"):
            cells[column] = "".join([*draw(noise), f"r{index}{column}", *draw(noise)]).strip()
        rows.append([cells[column] for column in header])
    return rows


@pytest.mark.parametrize(
    ("dialect", "delimiter"),
    [
        *((dialect, d) for dialect in ("unquoted", "minimal", "all") for d in DELIMITERS),
        *((dialect, "\t") for dialect in ("common_voice", "quoted_common_voice")),
        *((dialect, "\t") for dialect in ("spontaneous_speech", "kaldi", "jsonl", "parquet")),
    ],
)
@settings(max_examples=25)
@given(rows=draw_table())
def test_no_cell_reaches_the_text_of_another(tmp_path_factory, dialect, delimiter, rows):
    check_cells_stay_apart(tmp_path_factory.mktemp("table"), dialect, delimiter, rows)
