import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import builders
import pytest
import torch
from hypothesis import settings

import voxveil
from voxveil.audio.files import read_clip
from voxveil.models.registry import PUBLISHED

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

torch.set_num_threads(1)  # its threads spin while they wait, which crawls on a busy machine

LONGEST_FIRST = (
    *(
        "audit",
        "demo",
        "cluster",
        "protect",
        "engines",
        "synthesis",
        "sanitize",
        "kills",
        "keywords",
    ),
    *("real_speech", "docs", "withdraw", "leaks", "buckets"),
)
QUICK = {"method": "enkidu", "models": "compact", "steps": 2, "skip_audit": True, "workers": 1}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each file goes whole to whichever process is free, the longest first."""

    def topic(item):
        return item.path.stem.removeprefix("test_")

    items.sort(key=lambda item: (*LONGEST_FIRST, topic(item)).index(topic(item)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(topic(item)))


@pytest.fixture(scope="session")
def real_corpora():
    if not (folder := os.environ.get("VOXVEIL_TEST_CORPORA")):
        pytest.skip("set VOXVEIL_TEST_CORPORA to a folder of real speech")
    return Path(folder)


@pytest.fixture(scope="session")
def readers(real_corpora):
    """Six clips of each of eight LibriSpeech speakers, cut to eight seconds."""
    folders = sorted(real_corpora.glob("LibriSpeech/*/*/"))[:8]
    return [[read_clip(p)[:128_000] for p in sorted(f.rglob("*.flac"))[:6]] for f in folders]


@pytest.fixture(scope="session")
def ge2e():
    return PUBLISHED["ge2e"].fetch().load_verifier()


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A finished job on two speakers. Tests that change anything take `resumed`."""
    root = tmp_path_factory.mktemp("finished")
    corpus = builders.folders(root / "corpus")
    summary = voxveil.protect(corpus, root / "out", **QUICK)
    return SimpleNamespace(corpus=corpus, out=root / "out", work=root / "out.work", summary=summary)


@pytest.fixture
def resumed(finished, tmp_path):
    """A copy of the finished job's release and work folder."""
    job = SimpleNamespace(corpus=finished.corpus, out=tmp_path / "out", work=tmp_path / "out.work")
    shutil.copytree(finished.out, job.out)
    shutil.copytree(finished.work, job.work)
    job.run = lambda **options: voxveil.protect(job.corpus, job.out, **QUICK | options)
    return job


@pytest.fixture
def editable(resumed, tmp_path):
    """The same, with a copy of the corpus too."""
    resumed.corpus = shutil.copytree(resumed.corpus, tmp_path / "corpus")
    return resumed


@pytest.fixture(scope="session")
def store():
    from stores import serving

    with serving() as server:
        yield server
