"""The manual: each example is run or validated, and each link and flag leads somewhere."""

import argparse
import functools
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import builders
import numpy as np
import pytest
import soundfile
import yaml
from builders import RATE, rows, write_clip, write_text
from conftest import QUICK

import voxveil
from voxveil.cli.commands import run_command
from voxveil.cli.parser import build_parser, parse
from voxveil.corpora import open_corpus
from voxveil.keywords.lists import read_keywords
from voxveil.methods import METHODS, SANITIZERS
from voxveil.methods.base import Equipment, Utterance
from voxveil.models.cloners.process import ClonerProcess
from voxveil.models.registry import PUBLISHED
from voxveil.models.selection import select_models
from voxveil.recipes import plan_experiment
from voxveil.settings import Settings, goal_of
from voxveil.yaml_files import read_mapping

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *(```+|~~~+)([^\n]*)\n(.*?)^ *\1", re.MULTILINE | re.DOTALL)
PRESENTATION = {"json", "quiet", "debug", "log_format"}
FLAGS_OF_DASK_BEAM_AND_DOCKER = {"--nthreads", "--resources", "--flink_master", "--detach"}
CHEAP = {
    "protect": QUICK,
    "train": {name: value for name, value in QUICK.items() if name != "skip_audit"},
    "sanitize": {"method": "mcadams", "models": "compact", "workers": 1},
}


class Block(NamedTuple):
    page: str
    language: str
    text: str


BLOCKS = [
    Block(page.stem, language, text)
    for page in PAGES
    for _, language, text in FENCE.findall(page.read_text())
]


def each_block(language):
    chosen = [block for block in BLOCKS if block.language == language]
    assert chosen, language
    return pytest.mark.parametrize("block", chosen, ids=[block.page for block in chosen])


def example(page, words):
    (text,) = (block.text for block in BLOCKS if block.page == page and words in block.text)
    return text


def lines(text):
    return [
        line for line in text.replace("\\\n", " ").splitlines() if not re.match(" *(#|$)", line)
    ]


def parsed(arguments):
    given = {
        name: value
        for name, value in parse(arguments).items()
        if value is not None and name not in PRESENTATION
    }
    return given.pop("command"), given


def run(commands):
    """Gives what each command printed. voxveil's are run here, where `folder` makes them cheap."""
    printed = []
    for line in commands:
        program, *arguments = shlex.split(line, comments=True)
        if program == "voxveil":
            command, options = parsed(arguments)
            given = {name: value for name, value in options.items() if value is not False}
            printed.append(run_command(command, given)[1])
        else:
            printed.append(subprocess.check_output(["bash", "-ec", line], text=True))
    return printed


def validate_job(command, options):
    goal = {"goal": command} if command in ("protect", "sanitize") else {}
    settings = Settings.of(**goal, **options)
    assert not goal or goal_of(settings.method) == command


def validate_recipe(path, **overrides):
    recipe = read_mapping(path, "be a recipe") | overrides
    if "matrix" in recipe:
        plan_experiment(recipe, path)
    else:
        validate_job(recipe.pop("command", "protect"), recipe)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, where jobs take the cheapest method unless their example names one."""
    monkeypatch.chdir(tmp_path)
    for name, options in CHEAP.items():
        monkeypatch.setattr(voxveil, name, functools.partial(getattr(voxveil, name), **options))
    write_text(tmp_path / "words.txt", "debt\ngarden\nhospital\n")
    return tmp_path


def test_every_block_is_of_a_kind_that_is_checked():
    checked = ("sh", "python", "yaml", "csv", "json")
    assert [block for block in BLOCKS if block.language not in checked] == []


@each_block("sh")
def test_each_command_is_valid(block):
    for line in lines(block.text):
        match shlex.split(line.removeprefix(".venv/bin/"), comments=True):
            case ["voxveil", *arguments]:
                command, options = parsed(arguments)
                if command == "run":
                    validate_recipe(ROOT / options.pop("recipe"), **options)
                elif "corpus" in options:
                    validate_job(command, options)
                elif "models" in options:
                    select_models(options["models"])
            case ["make", target]:
                assert re.search(f"^{target}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
            case ["cd", path]:
                assert (ROOT / path).is_dir()
            case ["docker", "compose", "up" | "run", *words]:
                services = yaml.safe_load((ROOT / "infra/compose.yaml").read_text())["services"]
                assert set(words) <= {*services, "--detach"}
            case ["python", *_] if benchmarks(line):
                pass  # test_each_flag_and_benchmark_exists looks for it
            case _:  # the tests below run these
                assert "> corpus.key" in line or "> heard.txt" in line, f"Nothing checks: {line}"


def test_a_release_is_made_verified_and_withdrawn_from(folder):
    builders.librispeech(folder / "CORPUS")
    run(lines(example("releasing", "voxveil ingest")))
    assert len(builders.audio(folder / "OUT")) == 6
    assert "CC BY 4.0" in (folder / "OUT/DATA_CARD.md").read_text()
    run(lines(example("releasing", "voxveil withdraw")))
    assert len(builders.audio(folder / "OUT")) == 2


def test_a_keyword_is_taken_out_and_restored(folder, monkeypatch):
    said = PUBLISHED["piper-john"].fetch().load_voice().speak("I went to the hospital.", 1.05)
    soundfile.write("note.wav", np.pad(said, RATE // 4), RATE)
    write_text(folder / "note.txt", "I went to the hospital.")
    write_text(folder / "keywords.txt", "hospital")
    write_text(folder / "bin/your-speech-service", '#!/bin/sh\ncat "${1%.wav}.txt"').chmod(0o700)
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=":")
    *_, restored = run(lines(example("keywords", "note.wav")))
    assert "hospital" not in (folder / "heard.txt").read_text()
    assert restored == "I went to the hospital."


def test_praka_goes_from_keywords_to_safewords(folder):
    write_text(folder / "keywords.csv", "user_id,keyword\n1,debt\n2,debt\n3,\n")
    run(line for line in lines(example("praka", "praka report")) if " praka " in line)
    assert [row["reports"] for row in rows("estimates.parquet")] == [3, 3, 3]
    assert len((folder / "safewords.csv").read_text().splitlines()) > 1


def test_the_models_are_listed():
    (listing,) = run(line for line in lines(example("models", "models list")) if " list" in line)
    assert "qwen3-tts" in listing


@each_block("python")
def test_each_python_example_runs(block, folder, finished):
    (folder / "corpus").symlink_to(finished.corpus)
    for name in ("release.work", "speakers.work"):  # so that nobody is trained again
        shutil.copytree(finished.work, folder / name)
    write_clip(folder / "new.wav", rate=48_000)
    exec(block.text, {})


def test_the_example_of_a_new_method_works(monkeypatch):
    exec(example("architecture", "METHOD ="), module := {})
    for registry in (SANITIZERS, METHODS):
        monkeypatch.setitem(registry, "hiss", module["METHOD"])
    settings = Settings.of(corpus="corpus", out="out", method="hiss", hiss=1)
    disguise, clip = module["load"](settings.method_settings, Equipment()), builders.buzz()
    changed = disguise(Utterance(clip), np.random.default_rng(0))
    assert (settings.goal, changed.dtype) == ("sanitize", np.float32)
    assert (changed - clip).std() == pytest.approx(clip.std(), rel=0.05)


@each_block("yaml")
def test_each_recipe_and_models_file_is_valid(block, tmp_path):
    path = write_text(tmp_path / "example.yaml", block.text)
    if "corpus:" in block.text:
        validate_recipe(path)
    else:
        select_models(str(path))


@each_block("csv")
def test_each_table_is_read(block, tmp_path):
    path = write_text(tmp_path / "example.csv", block.text)
    if block.page == "keywords":
        read = read_keywords(path, speakers={"1088"})
    else:
        write_clip(tmp_path / "calls/17.wav")
        read = open_corpus(path).clips
    assert len(read) == len(block.text.splitlines()) - 1


@each_block("json")
def test_a_cloner_is_sent_the_request_that_is_shown(block, tmp_path):
    cloner = (
        "import json, shutil, sys; print('{\"ready\": true}', flush=True); "
        "request = json.loads(line := input()); open(sys.argv[1], 'x').write(line); "
        "shutil.copy(request['reference'], request['output']); print('{\"ok\": true}')"
    )
    sent = tmp_path / "request.json"
    with ClonerProcess([sys.executable, "-c", cloner, str(sent)]) as process:
        process.clone(write_clip(tmp_path / "reference.wav"), "What to say", "en", "")
    assert json.loads(sent.read_text()).keys() == json.loads(block.text).keys()


def anchors(page):
    headings = re.findall("^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_link_resolves(page):
    for link in re.findall(r"\]\((?!https?://)([^)]+)\)", FENCE.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def flags_of(parser):
    flags = set()
    for action in parser._actions:
        flags.update(action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            flags.update(*map(flags_of, action.choices.values()))
    return flags


def benchmarks(text):
    names = re.findall(r"python (?:-m\s+)?(benchmarks(?:[./]\w+)*)", text)
    return [ROOT / name.removesuffix(".py").replace(".", "/") for name in names]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_flag_and_benchmark_exists(page):
    text, known = page.read_text(), flags_of(build_parser()) | FLAGS_OF_DASK_BEAM_AND_DOCKER
    for module in benchmarks(text):
        source = module / "__main__.py" if module.is_dir() else module.with_suffix(".py")
        known |= flags_in(source.read_text())
    assert flags_in(text) - known == set()
