"""A job is stopped at random moments, or runs out of disk, and ends as if it never had.

VOXVEIL_TEST_KILLS=50 makes that many, in an audited job. Without it there are four, unaudited.
"""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import time

import builders
import psutil
import pytest
from builders import contents, survivors, write_text
from test_audit import MODELS, excerpts

import voxveil

KILLS = int(os.environ.get("VOXVEIL_TEST_KILLS", 0))
AUDIT = ["check", "sample", "purifier", "attack", "clone", "verify", "listen"]
LENIENT = {"max_acceptance": 1, "max_attacked_acceptance": 1, "min_stoi": 0.3, "max_word_drift": 1}


def start(recipe):
    return subprocess.Popen(
        builders.command("run", recipe),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A background job ignores it.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def timed(recipe):
    """Runs it to the end, and gives the seconds from each stage's start to the next's."""
    run, starts = start(recipe), {}
    for line in run.stderr:
        if "%" in line:
            starts.setdefault(line.split()[0], time.monotonic())
    ends = [*list(starts.values())[1:], time.monotonic()]
    assert run.wait() == 0, line
    lengths = {stage: end - starts[stage] for stage, end in zip(starts, ends, strict=True)}
    return lengths | {"publish": 0.03}  # the rest of it is the interpreter's own ending


def stop(recipe, stage, delay, how):
    """Whether it reached that stage, and was still running after the delay."""
    run = start(recipe)
    if reached := any(line.startswith(stage) for line in run.stderr):
        time.sleep(delay)
    if not reached or run.poll() is not None:
        assert run.wait() == 0
        return False
    driver = psutil.Process(run.pid)
    workers = driver.children(recursive=True)
    victims = {"all": [driver, *workers], "workers": workers or [driver]}.get(how, [driver])
    for process in victims:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGINT if how == "interrupt" else signal.SIGKILL)
    if how == "workers":  # it goes on, or ends with a message; then it is stopped too
        next((line for line in run.stderr if "died" in line or line.startswith("publish")), None)
        run.kill()
    assert "Traceback" not in run.communicate(timeout=60)[1]
    assert how != "interrupt" or run.returncode in (130, 0, -signal.SIGINT)
    assert not survivors(workers)
    return True


def test_a_job_that_is_killed_ends_with_the_bytes_of_one_that_was_not(real_corpora, tmp_path):
    excerpts(real_corpora, tmp_path / "all", 2, clips=6 if KILLS else 2)  # six make a minute
    write_text(tmp_path / "models.yaml", MODELS)
    write_text(tmp_path / "key", "07" * 32)

    def recipe(name, workers):
        options = {"corpus": "all", "out": name, "models": "models.yaml", "key": "key"}
        options |= {"method": "enkidu", "steps": 2, "workers": workers, "skip_audit": not KILLS}
        options |= {"gates": LENIENT, "audit_clips": 2, "pooled_clips": 4}
        return write_text(tmp_path / f"{name}.yaml", str(options))

    seconds = timed(recipe("undisturbed", 1))
    expected, draws, kills = contents(tmp_path / "undisturbed"), random.Random(7), []
    ways = ["driver", "interrupt", "all", "workers"]
    for number in range(99):
        out, stages = tmp_path / f"job{number}", ["ingest", "train", "transform", "publish"]
        if KILLS:  # twice in each; the second finds the first one's leftovers
            audit = sorted(draws.sample(AUDIT, 2), key=AUDIT.index)
            stages = [*sorted(2 * stages[:3], key=stages.index), *audit, "publish", "publish"]
        for stage in stages:
            how, delay = ways[len(kills) % len(ways)], draws.uniform(0, 0.8 * seconds[stage])
            if stop(recipe(out.name, draws.choice([1, 2])), stage, delay, how):
                kills.append(stage)
            assert not out.exists() or contents(out) == expected
        timed(recipe(out.name, 1))
        assert contents(out) == expected
        assert not list(tmp_path.glob(".*"))
        print(f"{len(kills)} kills so far, the last in: {kills[-10:]}")
        if len(kills) >= (KILLS or 3):
            return
    pytest.fail("the jobs ended before they could be killed")


@pytest.fixture
def small_disk(tmp_path):
    def resize(size):
        subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)

    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("no file system can be mounted here")
    yield disk, resize
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_loses_nothing(tmp_path, small_disk):
    (disk, resize), corpus = small_disk, builders.folders(tmp_path / "corpus")
    options = {"method": "mcadams", "skip_audit": True, "workers": 1}
    voxveil.sanitize(corpus, disk / "out", **options)
    before = contents(disk / "out")
    builders.write_clip(corpus / "ann/new.wav", seconds=60)  # 1.9 MB, staged and then published
    for spare in (1_000_000, 3_000_000):
        resize(shutil.disk_usage(disk).used + spare)
        with pytest.raises((OSError, voxveil.VoxveilError), match="No space left"):
            voxveil.sanitize(corpus, disk / "out", **options)
        assert contents(disk / "out") == before
    resize("1g")
    summary = voxveil.sanitize(corpus, disk / "out", **options)
    assert (summary.released, summary.newly_treated) == (7, 0)
    assert builders.audio(disk / "out").items() >= {
        (n, d) for n, d in before.items() if ".wav" in n
    }
