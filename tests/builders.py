"""Small corpora that tests build, of a buzz with a voice's pitch and rhythm."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet as pq
import soundfile

RATE = 16_000
CV_COLUMNS = [
    "client_id",
    "path",
    "sentence",
    "up_votes",
    "down_votes",
    "age",
    "gender",
    "accent",
    "locale",
    "segment",
]
# As SpeechBrain's VoxCeleb recipe has it.
ECAPA_RECIPE = {
    "input_size": 80,
    "channels": [1024, 1024, 1024, 1024, 3072],
    "kernel_sizes": [5, 3, 3, 3, 1],
    "dilations": [1, 2, 3, 4, 1],
    "attention_channels": 128,
    "lin_neurons": 192,
}


def buzz(seed=0, seconds=1.5, rate=RATE, level=0.1):
    random = np.random.default_rng(seed)
    time = np.arange(int(seconds * rate)) / rate
    pitch = random.uniform(100, 220) * (1 + 0.05 * np.sin(2 * np.pi * 1.3 * time))
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    voice = sum(random.uniform(0.3, 1) * np.sin(k * phase) / k for k in range(1, 15))
    syllables = 0.55 + 0.45 * np.sin(2 * np.pi * 3 * time + random.uniform(0, 6))
    return (level * voice * syllables).astype(np.float32)


def write_clip(path, seed=0, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, buzz(seed, rate=rate, **options), rate)
    return path


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def folders(root, speakers=("ann", "bob"), clips=3):
    for s, speaker in enumerate(speakers):
        for number in range(clips):
            write_clip(root / speaker / f"take{number}.wav", seed=100 * s + number)
    return root


def librispeech(root, subset="dev-clean"):
    for speaker, chapter in (("60", "121082"), ("19", "198")):
        folder = root / subset / speaker / chapter
        names = [f"{speaker}-{chapter}-{number:04}" for number in range(3)]
        for number, name in enumerate(names):
            write_clip(folder / f"{name}.flac", seed=int(speaker) * 10 + number)
        lines = "".join(f"{name} WORDS OF {number}\n" for number, name in enumerate(names))
        write_text(folder / f"{speaker}-{chapter}.trans.txt", lines)
    write_text(
        root / "SPEAKERS.TXT",
        f";ID |SEX| SUBSET |MINUTES| NAME\n19 | F | {subset} | 25.19 | PRIVATE NAME\n"
        f"60 | M | {subset} | 20.18 | |PRIVATE|NAME\n",
    )
    return root


def common_voice(root, sentences=("Un.", "Deux.", "Trois."), columns=CV_COLUMNS):
    rows = []
    for number, sentence in enumerate(sentences):
        name = f"common_voice_fr_{18000000 + number}.mp3"
        write_clip(root / "clips" / name, seed=number, rate=48_000)
        cells = {"client_id": "ab"[number % 2] * 128, "path": name, "sentence": sentence}
        cells |= {"gender": "female", "locale": "fr"}
        rows.append("\t".join(cells.get(column, "PRIVATE") for column in columns))
    header = "\t".join(columns)
    write_text(root / "validated.tsv", "\n".join([header, *rows, ""]))
    write_text(root / "train.tsv", "\n".join([header, rows[0], ""]))
    return root


def aishell(root):
    lines = []
    for split, speaker in (("train", "S0002"), ("dev", "S0724")):
        for number in range(2):
            name = f"BAC009{speaker}W{121 + number:04}"
            write_clip(root / "wav" / split / speaker / f"{name}.wav", int(speaker[1:]) + number)
            lines.append(f"{name} 居民 部门 {number}\n")
    write_text(root / "transcript/aishell_transcript_v0.8.txt", "".join(lines[:-1]))
    return root


def kaldi(root):
    """Two recordings, cut into segments."""
    for number, name in enumerate(("reco1", "reco2")):
        write_clip(root / "audio" / f"{name}.flac", seed=number, seconds=4)
    files = {
        "wav.scp": "reco1 audio/reco1.flac\nreco2 flac -c -d -s audio/reco2.flac |\n",
        "segments": "ann-1 reco1 0.5 2\nann-2 reco1 2.25 -1\nbob-1 reco2 1 2.5\n",
        "utt2spk": "ann-1 ann\nann-2 ann\nbob-1 bob\n",
        "text": "ann-1\tfirst words\nann-2\nbob-1 other words\n",
        "spk2gender": "ann f\nbob m\n",
    }
    for name, text in files.items():
        write_text(root / name, text)
    return root


def table(root, name="clips.csv"):
    rows = [
        {"id": f"00{n}", "speaker": f"0{n % 2}", "file": f"a b/{n}.wav", "text": f"Words, {n}"}
        | {"age": "twenties" if n % 2 else "sixties", "note": "PRIVATE"}
        for n in range(4)
    ]
    for number, row in enumerate(rows):
        write_clip(root / row["file"], seed=number)
    frame, path = pd.DataFrame(rows), root / name
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_csv(path, index=False, sep="\t" if path.suffix == ".tsv" else ",")
    return path


def random_checkpoint(architecture, folder):
    """Untrained weights, saved as the makers save theirs."""
    import torch
    from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN

    from voxveil.models.verifiers.campplus import CamPlusPlus

    torch.manual_seed(0)
    if architecture == "ecapa":
        path, weights = folder / "embedding_model.ckpt", ECAPA_TDNN(**ECAPA_RECIPE).state_dict()
    else:
        path = folder / "campplus_voxceleb.bin"
        weights = CamPlusPlus().state_dict() | {
            "xvector.dense.linear.weight": torch.randn(192, 1024, 1),
            "xvector.dense.nonlinear.batchnorm.running_mean": torch.zeros(192),
            "xvector.dense.nonlinear.batchnorm.running_var": torch.ones(192),
        }
    torch.save(weights, path)
    return path


def rows(table):
    return pq.read_table(table).to_pylist()


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def audio(out):
    return {name: data for name, data in contents(out).items() if name.endswith((".wav", ".flac"))}


def command(*arguments):
    return [sys.executable, "-m", "voxveil", *map(str, arguments)]


def survivors(processes):
    def lives(process):
        with contextlib.suppress(psutil.Error):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while (left := list(filter(lives, processes))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return left


def cli(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def cli_json(*arguments):
    run = cli(*arguments, "--json")
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)
