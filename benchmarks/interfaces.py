"""Every command through the command line, a recipe and Python, on a small and a large input.

The baseline is decoding and encoding the input's audio. Python is timed in a program that has
already run a job, and the other two from the start of their process.
"""

import contextlib
import functools
import shutil

import yaml

import voxveil
from benchmarks import speech
from benchmarks.timing import command, floor_seconds, wall_seconds
from voxveil.schemas.tables import LEDGER

SMALL = 2, 2  # speakers, and clips of each
UNAUDITED = {"skip_audit": True, "models": "compact"}
ENKIDU = {"method": "enkidu", "models": "compact"}


def flags(settings):
    return [
        f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}"
        for name, value in settings.items()
    ]


def by_command(name, places, settings, folder):
    return command(*name.split(), *places.values(), *flags(settings), exit_codes=(0, 3)).seconds


def by_recipe(name, places, settings, folder):
    (folder / "recipe.yaml").write_text(yaml.safe_dump({"command": name} | places | settings))
    return command("run", folder / "recipe.yaml", exit_codes=(0, 3)).seconds


def by_python(name, places, settings, folder):
    def call():
        with contextlib.suppress(voxveil.RefusedError):
            getattr(voxveil, name.replace(" ", "_"))(**places, **settings)

    return wall_seconds(call)


def ingest(corpus, at):
    yield "ingest", "ingest", {"corpus": corpus}, {"work": f"{at}/work"}


def enkidu(corpus, at):
    places = {"corpus": corpus, "out": f"{at}/out"}
    yield "train, enkidu", "train", {"corpus": corpus}, ENKIDU | {"work": f"{at}/out.work"}
    yield "protect, trained", "protect", places, ENKIDU | UNAUDITED
    yield "protect, unchanged", "protect", places, ENKIDU | UNAUDITED
    yield "verify", "verify", {"out": f"{at}/out"}, {}
    yield "withdraw", "withdraw", {"out": f"{at}/out"}, {"speaker": "0"}


def adaptive(corpus, at):
    places = {"corpus": corpus, "out": f"{at}/out"}
    yield "protect, with training", "protect", places, UNAUDITED | {"max_dropped": 1}


def sanitize(method, corpus, at):
    places = {"corpus": corpus, "out": f"{at}/out"}
    yield f"sanitize, {method}", "sanitize", places, UNAUDITED | {"method": method}


def keywords(corpus, at):
    (at / "words.txt").write_text("little\nwould\ntheir\nwhich\n")
    settings = UNAUDITED | {"method": "voicemask", "keywords": f"{at}/words.txt", "max_dropped": 1}
    yield "sanitize, keywords", "sanitize", {"corpus": corpus, "out": f"{at}/out"}, settings
    ledger = (e for e in LEDGER.read(at / "out.work/ledger", "benchmark") if e.released_path)
    (at / "heard.txt").write_text("".join(f"{e.released_path} {e.released_text}\n" for e in ledger))
    yield "restore", "restore", {"transcripts": f"{at}/heard.txt"}, {"work": f"{at}/out.work"}


def evaluate(corpus, at):
    settings = {"work": f"{at}/work", "models": "compact", "audit_clips": 2}
    yield "evaluate", "evaluate", {"corpus": corpus, "processed": f"{at}/copy"}, settings


def praka(corpus, at):
    """A thousand users for each clip."""
    users = range(1000 * sum(1 for _ in (at / "copy").rglob("*.flac")))
    (at / "chosen.csv").write_text("".join(["user,word\n", *(f"{n},w{n % 99}\n" for n in users)]))
    (at / "words.txt").write_text("".join(f"w{n}\n" for n in range(256)))
    reports, estimates = {"reports": f"{at}/reports"}, {"estimates": f"{at}/estimates.parquet"}
    settings = {"vocabulary": f"{at}/words.txt", "p": 0.5, "work": f"{at}/work"}
    yield "praka report", "praka report", {"keywords": f"{at}/chosen.csv"} | reports, settings
    yield "praka aggregate", "praka aggregate", reports | estimates, {}
    yield "praka safewords", "praka safewords", estimates | {"safewords": f"{at}/safe.csv"}, {}


# Each yields a label, a command, its paths and its settings. Beside it is its large input's size.
JOBS = (
    (ingest, (16, 20)),
    (enkidu, (4, 20)),
    (adaptive, (4, 20)),
    *((functools.partial(sanitize, name), (16, 20)) for name in ("voicemask", "mcadams")),
    *((functools.partial(sanitize, name), (4, 5)) for name in ("resynthesis", "respeak")),
    (keywords, (4, 5)),
    (evaluate, (4, 3)),
    (praka, (16, 20)),
)


def measure(options, job, speakers, clips):
    chosen = [own[:clips] for own in speech.readers(options.corpora)[-speakers:]]
    corpus, times = speech.write_corpus(options.scratch / "corpus", chosen), {}
    for interface in (by_command, by_recipe, by_python):
        shutil.copytree(corpus, (at := options.scratch / "job") / "copy")
        for label, *call in job(str(corpus), at):
            times.setdefault(label, []).append(interface(*call, at))
        shutil.rmtree(at)
    floor = floor_seconds(corpus)
    shutil.rmtree(corpus)
    for label, seconds in times.items():
        cells = " | ".join(f"{own:.1f}" for own in seconds)
        yield f"| {label} | {speakers} x {clips} | {cells} | {floor:.2f} |"


def run(options):
    first = speech.readers(options.corpora)[0][0].path
    voxveil.sanitize(first, options.scratch / "first", **UNAUDITED)  # it fetches the models
    yield "| Work | Speakers x clips | Command line | Recipe | Python | Decoding and encoding |"
    for job, large in JOBS:
        for size in (SMALL, large):
            yield from measure(options, job, *size)
