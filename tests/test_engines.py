"""Ray and Beam when things go wrong, and what they expose."""

import contextlib
import dataclasses
import ipaddress
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import builders
import numpy as np
import psutil
import pytest
from builders import survivors
from hypothesis import given
from hypothesis import strategies as st

from voxveil import ray_jobs
from voxveil.child import ChildDiedError, run_in_child
from voxveil.cli.parser import parse
from voxveil.engines import Engines
from voxveil.errors import VoxveilError
from voxveil.keys import Key
from voxveil.methods.enkidu import EnkiduSettings
from voxveil.methods.speaker import SpeakerTask
from voxveil.models.registry import PUBLISHED
from voxveil.pipelines import sharding, steps
from voxveil.pipelines.sharding import cut_evenly, run_step
from voxveil.pipelines.step import CRASHED
from voxveil.schemas.tables import SourceFile
from voxveil.storage import file_sha256
from voxveil.workspace import Workspace

LONG_NAME = "x" * 120  # longer than a Unix socket address


@given(
    st.lists(st.floats(0.001, 3), min_size=1, max_size=50), st.integers(1, 99), st.integers(1, 8)
)
def test_shards_hold_each_row_once_and_are_even(lengths, repeats, workers):
    seconds = lengths * repeats
    shards = [seconds[cut] for cut in cut_evenly(seconds, workers)]
    assert [value for shard in shards for value in shard] == seconds
    assert np.ptp([sum(shard) for shard in shards]) <= 2 * max(seconds) + 1e-6


def probe_and_note_the_worker(file, work):
    (work / f"worker-{os.getpid()}").touch()
    return steps.probe(file, work)


def die_once(file, work):
    with contextlib.suppress(FileExistsError):
        (work / "died").touch(exist_ok=False)
        os.kill(os.getpid(), signal.SIGKILL)
    return steps.probe(file, work)


def die_on_the_fourth(file, work):
    if file.source_path.endswith("3.wav"):
        os.kill(os.getpid(), signal.SIGSEGV)
    return steps.probe(file, work)


def fill_the_disk(file, work):
    raise OSError(28, "No space left on device")


def probe_on_two_workers(function, root, engines=None, **changes):
    files = [SourceFile(str(builders.write_clip(root / f"{n}.wav", n)), "s") for n in range(8)]
    step = dataclasses.replace(steps.PROBE, function=function, **changes)
    results = run_step(
        step, files, [1] * 8, Workspace(root, Key(b"")), engines or Engines(workers=2)
    )
    assert [row.source_path for row in results] == [file.source_path for file in files]
    return [row.reason for row in results]


def test_beam_uses_every_worker(tmp_path):
    probe_on_two_workers(probe_and_note_the_worker, tmp_path)
    assert len(list(tmp_path.glob("worker-*"))) == 2


def test_a_named_runner_gets_beams_own_options(tmp_path):
    options = ["--direct_num_workers=2", "--direct_running_mode=multi_processing"]
    given = parse(["run", "recipe.yaml", "--runner=FnApiRunner", *options])
    engines = Engines(workers=1, runner=given["runner"], beam_options=given["beam_options"])
    probe_on_two_workers(probe_and_note_the_worker, tmp_path, engines)
    assert len(list(tmp_path.glob("worker-*"))) == 2


def test_a_killed_beam_worker_is_retried(tmp_path):
    assert not any(probe_on_two_workers(die_once, tmp_path))
    assert (tmp_path / "died").exists()


def test_a_clip_that_crashes_its_worker_is_dropped_alone(tmp_path):
    assert probe_on_two_workers(die_on_the_fourth, tmp_path) == [None] * 3 + [CRASHED] + [None] * 4


def test_a_crash_ends_the_run_where_no_row_may_be_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(sharding, "ATTEMPTS", 1)
    with pytest.raises(ChildDiedError, match="A worker of the ingest stage died"):
        probe_on_two_workers(die_on_the_fourth, tmp_path, dropped=None)


def test_an_error_in_a_beam_worker_comes_back_without_its_traceback(tmp_path):
    with pytest.raises(VoxveilError, match=r"^The ingest stage failed: .*No space left") as caught:
        probe_on_two_workers(fill_the_disk, tmp_path)
    assert len(str(caught.value).splitlines()) == 2


def test_full_disk_that_also_holds_the_log_stops_the_stage_at_once(tmp_path, caplog):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/ingest.log").symlink_to("/dev/full")
    with pytest.raises(VoxveilError, match="No space left on device"):
        probe_on_two_workers(fill_the_disk, tmp_path)
    assert "worker died" not in caplog.text


def test_worker_death_on_a_full_disk_is_not_blamed_on_its_clip(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda dir: Path("/dev/full").open("wb"))  # noqa: SIM115
    with pytest.raises(VoxveilError, match=f"disk that holds {tmp_path}/logs is full: No space"):
        probe_on_two_workers(die_on_the_fourth, tmp_path)
    assert "worker died" not in caplog.text


def write_listening_sockets(path):
    """Write the sockets of this process group: TCP ports, and whether Unix ones are private."""
    members = [psutil.Process(os.getpgid(0))]
    members += members[0].children(recursive=True)
    ports, is_private = [], {}
    for process in members:
        with contextlib.suppress(psutil.NoSuchProcess):
            for connection in process.net_connections("all"):
                if connection.status == psutil.CONN_LISTEN:
                    ports.append(connection.laddr.port)
                elif connection.family == socket.AF_UNIX and connection.laddr:
                    parents = Path(process.cwd(), connection.laddr).resolve(strict=True).parents
                    # pytest's own directory is private, so only those below TMPDIR count.
                    modes = [p.stat().st_mode for p in parents if LONG_NAME in p.parent.parts]
                    is_private[connection.laddr] = any(not mode & 0o077 for mode in modes)
    path.write_text(json.dumps({"ports": ports, "is_private": list(is_private.values())}))


def probe_and_write_listening_sockets(file, work):
    if file.source_path.endswith("/0.wav"):
        write_listening_sockets(work / "sockets.json")
    return steps.probe(file, work)


@pytest.fixture
def long_tmpdir(tmp_path, monkeypatch):
    (tmp_path / LONG_NAME).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / LONG_NAME))


@pytest.mark.usefixtures("long_tmpdir")
def test_beam_listens_only_on_private_unix_sockets(tmp_path):
    probe_on_two_workers(probe_and_write_listening_sockets, tmp_path)
    sockets = json.loads((tmp_path / "sockets.json").read_text())
    assert sockets == {"ports": [], "is_private": [True] * 4}


@dataclasses.dataclass(frozen=True)
class KeyThatKillsOnce(Key):
    marker: Path = Path()

    def generator(self, *purpose):
        with contextlib.suppress(FileExistsError):
            self.marker.touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return super().generator(*purpose)


def speaker_task(root, name, key):
    clip = builders.write_clip(root / f"{name}.wav")
    surrogates, training = (PUBLISHED["ge2e"].fetch(),), {file_sha256(clip): str(clip)}
    return SpeakerTask(
        root / name, "enkidu", EnkiduSettings(steps=1), surrogates, key, training, {}
    )


def test_ray_retries_a_killed_worker_and_reports_a_speaker_who_always_fails(tmp_path):
    killed = speaker_task(tmp_path, "killed", KeyThatKillsOnce(b"", tmp_path / "died"))
    failing = speaker_task(tmp_path, "failing", Key(b""))
    builders.write_clip(tmp_path / "failing.wav", seed=1)
    work = Workspace(tmp_path, Key(b""))
    outcomes = dict(ray_jobs.run_tasks([killed, failing], Engines(workers=2), work, "train"))
    assert (tmp_path / "died").exists()
    assert outcomes[killed.destination] is None
    assert killed.destination.exists()
    assert "changed during the run" in outcomes[failing.destination]
    assert not failing.destination.exists()


def train_with_a_declared_gpu(tasks):
    import ray

    from voxveil.ray_jobs import training

    start = ray.init
    ray.init = lambda **options: start(**options, num_gpus=1)
    yield from training.run_locally(tasks, 1)


@dataclasses.dataclass(frozen=True)
class TaskThatNotesItsGroup:
    destination: Path

    def run(self):
        self.destination.write_text(str(os.getpgid(0)))
        write_listening_sockets(self.destination.with_name("sockets.json"))


def groups_of_a_stage_and_its_worker(task):
    from voxveil.ray_jobs import training

    list(training.run_locally([task], 1))
    yield os.getpgid(0), int(task.destination.read_text())


@pytest.mark.usefixtures("long_tmpdir")
def test_ray_has_private_unix_sockets_and_workers_in_the_stages_process_group(tmp_path):
    name, task = (
        f"{__name__}:groups_of_a_stage_and_its_worker",
        TaskThatNotesItsGroup(tmp_path / "a"),
    )
    ((stage, worker),) = run_in_child(
        name, (task,), tmp_path / "a.log", ray_jobs.local_environment()
    )
    assert stage == worker
    assert json.loads((tmp_path / "sockets.json").read_text())["is_private"] == [True, True]


def train_with_no_node(tasks):
    from voxveil.ray_jobs import training

    training.SECONDS_WITHOUT_NODES = 1
    yield from training.run_locally(tasks, 0)


def test_ray_with_no_node_left_ends_the_run(tmp_path):
    name, tasks = f"{__name__}:train_with_no_node", [speaker_task(tmp_path, "a", Key(b""))]
    with pytest.raises(VoxveilError, match="no node with a CPU"):
        list(run_in_child(name, (tasks,), tmp_path / "train.log", ray_jobs.local_environment()))


@dataclasses.dataclass(frozen=True)
class TaskThatNotesItsBatch:
    destination: Path

    def run(self):
        self.run_together([self])

    @staticmethod
    def run_together(tasks):
        import ray

        if any(task.destination.name == "0" for task in tasks):
            raise RuntimeError(f"GPUs: {len(ray.get_gpu_ids())}")
        for task in tasks:
            task.destination.write_text(str(len(tasks)))


def test_a_gpu_takes_speakers_in_batches_and_one_who_fails_takes_no_other_along(tmp_path):
    tasks = [TaskThatNotesItsBatch(tmp_path / str(number)) for number in range(12)]
    name, log = f"{__name__}:train_with_a_declared_gpu", tmp_path / "train.log"
    outcomes = dict(run_in_child(name, (tasks,), log, ray_jobs.local_environment()))
    assert [outcomes[task.destination] for task in tasks] == ["GPUs: 1", *[None] * 11]
    assert "".join(task.destination.read_text() for task in tasks[1:]) == "11" + "3" * 9


def surroundings():
    yield os.environ.get("VOXVEIL_TEST_SETTING"), os.getppid(), os.getpid()


def test_each_child_gets_the_present_environment_even_after_its_nursery_died(tmp_path, monkeypatch):
    def ask(value):
        monkeypatch.setenv("VOXVEIL_TEST_SETTING", value)
        ((seen, *processes),) = run_in_child(f"{__name__}:surroundings", (), tmp_path / "a.log")
        assert seen == value
        return processes

    (nursery, first), (same, second) = ask("one"), ask("two")
    assert nursery == same != os.getpid()
    assert first != second
    assert not psutil.pid_exists(first)
    (process := psutil.Process(nursery)).kill()
    assert not survivors([process])
    assert ask("three")[0] != nursery


def own_umask():
    yield os.umask(0)


def test_a_child_follows_the_callers_umask_and_ignores_its_socket_timeout(tmp_path):
    before = os.umask(0o022)
    socket.setdefaulttimeout(5)
    try:
        for mask in (0o027, 0o077):
            os.umask(mask)
            assert list(run_in_child(f"{__name__}:own_umask", (), tmp_path / "a.log")) == [mask]
    finally:
        os.umask(before)
        socket.setdefaulttimeout(None)


def local_addresses(network):
    """Of every socket there. The kernel writes each four bytes in the machine's own order."""
    for kind in ("tcp", "tcp6", "udp", "udp6"):
        for line in (network / kind).read_text().splitlines()[1:]:
            words = textwrap.wrap(line.split()[1].partition(":")[0], 8)
            address = ipaddress.ip_address(
                b"".join(int(w, 16).to_bytes(4, sys.byteorder) for w in words)
            )
            yield getattr(address, "ipv4_mapped", None) or address


@pytest.mark.skipif(
    not os.environ.get("VOXVEIL_TEST_OFFLINE"), reason="it needs a network of its own"
)
def test_a_run_stays_on_loopback_and_leaves_no_process(tmp_path):
    for number in range(2):  # long enough for two Beam workers, and so for its ports
        builders.write_clip(tmp_path / f"corpus/ann/{number}.wav", number, seconds=800)
    options = ["--method=enkidu", "--models=compact", "--steps", 1, "--workers", 2, "--skip-audit"]
    job = builders.command("protect", tmp_path / "corpus", tmp_path / "out", *options)
    # There, each attempt to reach outside is counted.
    alone = [
        Path(__file__).with_name("offline"),
        "sh",
        "-c",
        '"$@" >&2 && cat /proc/net/snmp',
        "sh",
    ]
    run = psutil.Popen([*alone, *job], stdout=subprocess.PIPE, text=True)
    processes, addresses = set(), set()
    while run.poll() is None:
        with contextlib.suppress(psutil.Error, OSError):
            processes.update(run.children(recursive=True))
            if len(processes) > 2:
                addresses.update(local_addresses(Path(f"/proc/{run.pid}/net")))
        time.sleep(0.2)
    assert run.returncode == 0
    assert addresses
    assert all(address.is_loopback for address in addresses), addresses
    assert not survivors(processes)
    names, counts = (line.split() for line in run.stdout.read().splitlines()[:2])
    assert counts[names.index("OutNoRoutes")] == "0"
