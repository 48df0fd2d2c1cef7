"""Several releases of one work directory, and several work directories for one release."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import builders
import pytest
from builders import audio, contents, write_clip, write_text
from stores import download

import voxveil
from voxveil import InputError, VoxveilError
from voxveil.buckets import as_path
from voxveil.cli.results import present
from voxveil.release import contents as release_contents
from voxveil.workflow import publishing

FAST_OPTIONS = {"method": "mcadams", "skip_audit": True, "workers": 1}


def run_job(root, output_name, corpus_name="corpus", **options):
    options |= {"work": root / "work"}
    return voxveil.sanitize(root / corpus_name, root / output_name, **FAST_OPTIONS | options)


@pytest.fixture(scope="module")
def completed_job(tmp_path_factory):
    """Three releases of one work directory, each with two clips of ann and two of bob."""
    root = tmp_path_factory.mktemp("dated")
    builders.folders(root / "corpus", clips=2)
    for output_name in ("archive/january", "public/february", "public/march"):
        run_job(root, output_name)
    return root


@pytest.fixture
def root(completed_job, tmp_path):
    """A copy of `completed_job` whose records name the copy's own paths."""
    root = shutil.copytree(completed_job, tmp_path / "job")
    for path in (*root.glob("work/releases.json"), root / "work/runs/last-release.json"):
        path.write_text(path.read_text().replace(str(completed_job), str(root)))
    return root


def count_clips(root):
    names = ("archive/january", "public/february", "public/march")
    return [len(audio(root / name)) for name in names]


def withdraw_speaker(root, output_name="public/march"):
    return voxveil.withdraw(root / output_name, speaker="ann", work=root / "work")


def test_withdraw_clears_every_release_and_names_those_it_cannot_reach(root):
    (root / "archive").rename(root / "unmounted")
    result = withdraw_speaker(root)
    assert count_clips(root) == [0, 2, 2]
    assert voxveil.verify(root / "public/february").clips == 2
    text = present(result)[1]
    assert f"Took 2 clips out of {root}/public/february" in text
    assert f"NOT CLEARED: {root}/archive/january" in text
    assert "0.4.0" not in text

    (root / "unmounted").rename(root / "archive")
    assert run_job(root, "public/march").removed == 0
    assert count_clips(root) == [2, 2, 2]


def test_a_release_that_cannot_be_cleared_fails_the_command_but_not_the_others(root):
    write_text(root / "archive/january/README", "added")
    with pytest.raises(VoxveilError, match=r"(?s)not cleared: \S+january.*README"):
        withdraw_speaker(root)
    assert count_clips(root) == [4, 2, 2]


def test_releases_of_0_4_0_are_searched_for_and_the_result_says_so(root):
    (root / "work/releases.json").unlink(missing_ok=True)
    result = withdraw_speaker(root, "archive/january")
    assert count_clips(root) == [2, 2, 2]  # march is the last release, and february its sibling
    assert "did not record its releases" in present(result)[1]


def test_a_copied_work_directory_clears_the_copied_releases_and_names_the_originals(
    completed_job, tmp_path
):
    root = shutil.copytree(completed_job, tmp_path / "copy")
    result = withdraw_speaker(root)
    assert (count_clips(root), count_clips(completed_job)) == ([2, 2, 2], [4, 4, 4])
    assert len(result.unreachable_releases) == 3


def test_releases_that_moved_with_the_work_directory_are_cleared(root):
    root = root.rename(root.with_name("moved"))
    result = withdraw_speaker(root)
    assert (count_clips(root), result.unreachable_releases) == ([2, 2, 2], [])


def test_a_registry_of_a_later_format_is_refused(root):
    write_text(root / "work/releases.json", json.dumps({"format": 2}))
    with pytest.raises(InputError, match="later voxveil"):
        withdraw_speaker(root)


@pytest.mark.parametrize("output_name", ["public/march", "public/april"])
def test_a_rerun_on_another_corpus_stops_before_any_work(root, output_name):
    builders.folders(root / "other", ["cy"], clips=1)
    expected = [contents(root / name) for name in ("public", "work/audio", "work/manifest")]
    with pytest.raises(InputError, match=r"(?s)4 of 4 published clips would leave.*--replace"):
        run_job(root, output_name, "other")
    assert [contents(root / name) for name in ("public", "work/audio", "work/manifest")] == expected


def test_removals_are_counted_and_limited_but_withdrawals_are_not(root):
    shutil.rmtree(root / "corpus/ann")
    (root / "corpus/bob/take0.wav").unlink()
    withdrawals = write_text(root / "list.csv", "speaker_id\nann\n")
    with pytest.raises(InputError, match="1 of 2 published clips would leave"):
        run_job(root, "public/march", withdrawals=withdrawals, max_dropped=0.4)
    assert "that left the release: 1" in present(run_job(root, "public/march", replace=True))[1]
    assert run_job(root, "public/march", replace=True).removed == 0


def test_unlisted_and_unreadable_clips_count_together(root):
    (root / "corpus/ann/take0.wav").unlink()
    write_text(root / "corpus/bob/take0.wav", "")
    with pytest.raises(InputError, match="2 of 4 published clips would leave"):
        run_job(root, "public/march", max_dropped=0.4)


@pytest.fixture(params=["local", "s3"])
def run_competitor(request, tmp_path):
    """Return a function that publishes a corpus of its own to the shared `output_directory`."""
    output_directory = tmp_path / "out"
    if request.param == "s3":
        request.getfixturevalue("store")
        output_directory = as_path(f"s3://releases/{request.node.originalname}")
    key = write_text(tmp_path / "key", "07" * 32)

    def run(seed, **options):
        corpus = write_clip(tmp_path / f"corpus{seed}/speaker/{seed}.wav", seed).parents[1]
        options |= {"work": tmp_path / f"work{seed}", "key": key}
        return voxveil.sanitize(corpus, output_directory, **FAST_OPTIONS | options)

    run.output_directory = output_directory
    return run


def test_a_release_that_appears_during_a_run_is_not_replaced(run_competitor, monkeypatch):
    expected = {}

    def publish_after_competitor(*arguments):
        monkeypatch.undo()
        run_competitor(2)
        expected.update(download(run_competitor.output_directory))
        return publishing.publish_release(*arguments)

    monkeypatch.setattr(publishing, "publish_release", publish_after_competitor)
    with pytest.raises(InputError, match="during this run"):
        run_competitor(1, replace=True)
    assert download(run_competitor.output_directory) == expected


def test_only_one_of_two_simultaneous_publishers_succeeds(run_competitor, monkeypatch):
    """The second starts to publish once the first has checked OUT, and before it has written."""
    publish_release, publish_files = publishing.publish_release, release_contents.Release.publish
    first_has_checked, first_run, second_job = threading.Event(), [], []

    def publish_second_in_thread(*arguments):
        assert first_has_checked.wait(60)
        return publish_release(*arguments)

    def pause_and_publish(release, *arguments):
        if not first_has_checked.is_set():
            first_has_checked.set()
            wait(second_job, timeout=1)
        publish_files(release, *arguments)

    def run_first_inside_second(*arguments):
        monkeypatch.setattr(publishing, "publish_release", publish_release)
        with ThreadPoolExecutor(1) as pool:
            second_job.append(pool.submit(publish_second_in_thread, *arguments))
            first_run.append(run_competitor(1))
            return second_job[0].result()

    monkeypatch.setattr(publishing, "publish_release", run_first_inside_second)
    monkeypatch.setattr(release_contents.Release, "publish", pause_and_publish)
    with pytest.raises(InputError, match=r"(?i)another work folder"):
        run_competitor(2)
    published = download(run_competitor.output_directory)
    assert [data for name, data in published.items() if name.endswith(".wav")] == list(
        audio(first_run[0].work).values()
    )
    assert voxveil.verify(run_competitor.output_directory).clips == 1
    assert not [name for name in published if name.startswith(".")]
