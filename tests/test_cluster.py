"""A real Ray head with a second node, and a Dask scheduler with two workers, on loopback.

They are started by the commands of infra/compose.yaml.
"""

import contextlib
import dataclasses
import json
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import builders
import psutil
import pytest
import yaml
from builders import cli_json, rows, write_text
from distributed import Client
from stores import download, upload
from test_audit import MODELS, excerpts
from test_kills import LENIENT
from test_praka import report

import voxveil
from voxveil.buckets import as_path
from voxveil.engines import Engines
from voxveil.keys import Key
from voxveil.models.sources import cache_folder
from voxveil.pipelines import sharding, steps
from voxveil.pipelines.sharding import run_step
from voxveil.pipelines.step import CRASHED
from voxveil.schemas.tables import SourceFile
from voxveil.workspace import Workspace

pytestmark = pytest.mark.skipif(
    not os.environ.get("VOXVEIL_TEST_OFFLINE"), reason="it needs a network of loopback alone"
)

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "infra/compose.yaml").read_text())["services"]
DASK, RAY = "tcp://127.0.0.1:8786", "http://127.0.0.1:8265"
SECRET = "07" * 32


def command_of(service):
    hosts = r"ray-head|dask-scheduler|0\.0\.0\.0"
    return shlex.split(re.sub(hosts, "127.0.0.1", SERVICES[service]["command"]))


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def family(process):
    with contextlib.suppress(psutil.Error):
        return [process, *process.children(recursive=True)]
    return []


def command_line(process):
    with contextlib.suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def listens(port):
    return any(
        own.laddr.port == port and own.status == "LISTEN" for own in psutil.net_connections()
    )


@pytest.fixture(scope="module")
def cluster(store):
    from huggingface_hub.constants import HF_HOME

    home, started = Path(tempfile.mkdtemp(prefix="vv")), {}
    write_text(home / "ray_bootstrap_config.yaml", "{}")
    shared = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "tests"),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled:",
        "RAY_TMPDIR": str(home),
        "RAY_health_check_period_ms": "1000",
        "OMP_NUM_THREADS": "1",
    }
    own = {"HOME": str(home), "HF_HOME": HF_HOME, "VOXVEIL_CACHE": str(cache_folder())}
    own["DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES"] = "1"

    def start(name, service, *options):
        with (home / f"{name}.log").open("w") as log:
            command, environment = [*command_of(service), *options], os.environ | own
            started[name] = psutil.Popen(command, stdout=log, stderr=log, cwd=home, env=environment)

    with pytest.MonkeyPatch.context() as patch:
        for name, value in shared.items():
            patch.setenv(name, value)
        try:
            start("head", "ray-head", "--node-ip-address=127.0.0.1")
            start("scheduler", "dask-scheduler")
            for name in ("first", "second"):
                start(name, "dask-worker", "--host=127.0.0.1", f"--name={name}")
            until(lambda: listens(8265))
            start("node", "ray-worker", "--num-cpus=1", "--dashboard-agent-listen-port=0")
            until(lambda: "Ray runtime started" in (home / "node.log").read_text())
            with Client(DASK, set_as_default=False) as dask:
                dask.wait_for_workers(2, 60)
                yield SimpleNamespace(home=home, dask=dask, **started)
        finally:
            kill([process for own in started.values() for process in family(own)])
            shutil.rmtree(home, ignore_errors=True)


def test_a_release_from_bucket_to_bucket_has_local_bytes_though_nodes_die_and_the_store_fails(
    cluster, store, real_corpora, tmp_path
):
    corpus = excerpts(real_corpora, tmp_path / "corpus", 2)
    upload(corpus, "s3://corpus/LibriSpeech")
    key = write_text(tmp_path / "key", SECRET)
    options = {
        "models": str(write_text(tmp_path / "models.yaml", MODELS)),
        "method": "enkidu",
        "steps": 2,
    }
    voxveil.protect(corpus, tmp_path / "local", key=key, skip_audit=True, workers=1, **options)

    recipe = yaml.safe_load((ROOT / "pipelines/from-bucket.yaml").read_text()) | options
    write_text(tmp_path / "from-bucket.yaml", str(recipe | {"gates": LENIENT}))
    command = [
        re.sub("/recipes|/run/secrets", str(tmp_path), word) for word in command_of("release")
    ]
    command += ["--json", "--log-format=json"]
    store.failing = 0.02
    with (tmp_path / "log").open("w") as log:
        run = psutil.Popen(command, stdout=subprocess.PIPE, stderr=log)

    def seen(condition):
        assert run.poll() is None, (tmp_path / "log").read_text()
        return condition

    until(lambda: seen(any("ray::train" in command_line(own) for own in family(cluster.node))))
    public = [command_line(own) for own in psutil.process_iter()]
    kill(family(cluster.node))
    until(lambda: seen('"stage": "transform"' in (tmp_path / "log").read_text()))
    busy = until(lambda: seen([worker for worker, own in cluster.dask.processing().items() if own]))
    name = cluster.dask.scheduler_info()["workers"][busy[0]]["name"]
    kill(family(getattr(cluster, name))[1:])  # its nanny starts another
    summary = json.loads(run.communicate(timeout=600)[0])
    store.failing = 0

    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert run.returncode == 0, lines[-1]
    assert (summary["released"], summary["newly_trained"], summary["audited"]) == (4, 2, True)
    assert re.fullmatch(r"s3://releases/\d{4}-\d\d-\d\d", summary["out"])
    assert store.failed > 3
    audio = {name: data for name, data in download(summary["out"]).items() if ".flac" in name}
    assert audio == builders.audio(tmp_path / "local")
    assert voxveil.verify(summary["out"]).audited

    logs = [
        path.read_bytes()
        for path in cluster.home.rglob("*.*")
        if path.is_file() and path.suffix in (".log", ".out", ".err")
    ]
    logs += [str([public, lines]).encode(), *download("s3://private").values()]
    own = Key(bytes.fromhex(SECRET))
    for secret in (own, *(own.subkey("speaker", folder.name) for folder in corpus.iterdir())):
        forms = secret.secret, secret.secret.hex().encode(), repr(secret.secret)[2:-1].encode()
        assert not any(form in data for form in forms for data in logs)


def test_the_job_definition_trains_inside_the_cluster_and_needs_the_token(cluster, tmp_path):
    upload(builders.folders(tmp_path / "corpus", ["ann"], 1), "s3://corpus/own")
    jobs = shutil.copytree(ROOT / "ray_jobs", tmp_path / "ray_jobs")
    recipe = yaml.safe_load((jobs / "train.yaml").read_text())
    recipe |= {"corpus": "s3://corpus/own", "work": "s3://private/own", "models": "compact"}
    recipe |= {"key": str(write_text(tmp_path / "key", SECRET)), "method": "enkidu", "steps": 1}
    write_text(jobs / "train.yaml", str(recipe | {"workers": 1}))
    stranger = os.environ | {"RAY_AUTH_TOKEN": "0" * 64}
    assert subprocess.run([jobs / "submit", RAY], env=stranger, capture_output=True).returncode
    run = subprocess.run([jobs / "submit", RAY], capture_output=True, text=True)
    assert "Speakers newly trained: 1" in run.stdout, run.stdout + run.stderr
    assert voxveil.Protector.load("s3://private/own").protect(builders.buzz(), 16_000).any()


def name_the_worker(file, work):
    from distributed import get_worker

    time.sleep(0.3)
    return steps.unusable(file, get_worker().name)


async def declare_a_gpu(dask_worker):
    await dask_worker.set_resources(GPU=1)


def die_on_the_second(file, work):
    if file.source_path == "1":
        os.kill(os.getpid(), signal.SIGKILL)
    return steps.unusable(file, "seen")


def reasons(work, count, **changes):
    files, step = (
        [SourceFile(str(n), "s") for n in range(count)],
        dataclasses.replace(steps.PROBE, **changes),
    )
    results = run_step(
        step, files, [1] * count, Workspace(work, Key(b"")), Engines(dask_address=DASK)
    )
    return [row.reason for row in results]


def test_steps_that_prefer_a_gpu_go_to_the_workers_that_have_one(cluster, tmp_path):
    cluster.dask.wait_for_workers(2, 60)
    step = {"function": name_the_worker, "prefers_gpu": True}
    assert set(reasons(tmp_path, 12, **step)) == {"first", "second"}
    address, about = min(cluster.dask.scheduler_info()["workers"].items())
    cluster.dask.run(declare_a_gpu, workers=[address])
    assert set(reasons(tmp_path, 6, **step)) == {about["name"]}


def test_praka_counts_on_dask_as_it_does_here(cluster, tmp_path):
    report(tmp_path, {f"user{number}": ["debt"] for number in range(50)})
    voxveil.praka_aggregate(tmp_path / "reports", tmp_path / "here.parquet", workers=1)
    cli_json(
        "praka",
        "aggregate",
        tmp_path / "reports",
        tmp_path / "there.parquet",
        "--dask-address",
        DASK,
    )
    assert rows(tmp_path / "there.parquet") == rows(tmp_path / "here.parquet")


def test_a_clip_that_kills_dasks_workers_is_dropped_alone(cluster, monkeypatch):
    monkeypatch.setattr(sharding, "ATTEMPTS", 2)
    work = as_path("s3://private/crash")
    assert reasons(work, 3, function=die_on_the_second) == ["seen", CRASHED, "seen"]
