import hashlib
import operator
import os
import subprocess

import pytest
from builders import contents
from hypothesis import given
from hypothesis import strategies as st

from voxveil.errors import InputError
from voxveil.keys import Key
from voxveil.release import history
from voxveil.release import publish as publishing
from voxveil.release.pseudonyms import Pseudonyms
from voxveil.schemas.tables import PublishedCopy

KEY = Key(b"k" * 32)
DESCRIPTION = {"release.json": b'{"format": 1, "voxveil": "0", "key_id": "k"}'}


def writers(texts):
    return [(name, operator.methodcaller("write", data)) for name, data in texts.items()]


def publish(out, audio, texts=()):
    """Gives the audio that it had to read."""
    read = []
    clips = [
        publishing.Audio(name, hashlib.sha256(data).hexdigest(), lambda d=data: read.append(d) or d)
        for name, data in audio.items()
    ]
    publishing.publish(out, writers(DESCRIPTION | dict(texts)), clips, "k")
    return read


@given(st.sets(st.integers(0, 120).map(str), min_size=1), st.binary())
def test_pseudonyms_never_collide_and_never_equal_a_source_id(ids, secret):
    pseudonym = Pseudonyms(Key(secret), [], ids)
    names = {pseudonym("##", source) for source in sorted(ids)}
    assert len(names) == len(ids)
    assert not names & ids
    assert all(name == str(int(name)) for name in names)


def test_pseudonyms_stay_put_as_the_corpus_grows_and_change_with_the_key():
    first = Pseudonyms(KEY, [], set())
    names = {source: first("S##", source) for source in map(str, range(40, 80))}
    later = Pseudonyms(KEY, first.issued, set())
    grown = {source: later("S##", source) for source in map(str, range(80))}
    assert names.items() <= grown.items()
    assert Pseudonyms(KEY, [], set())("%" * 16, "a") != Pseudonyms(Key(b"x"), [], set())(
        "%" * 16, "a"
    )


def test_history_knows_a_clip_that_left_or_was_replaced_renamed_or_retagged():
    def copy(name, perturbation):
        return PublishedCopy(name, f"file of {name}", perturbation, name + perturbation)

    copies = list(history.extended([], [copy("a", "p1"), copy("b", "p1")]))
    copies = list(history.extended(copies, [copy("a", "p2")]))
    assert list(history.extended(copies, [copy("a", "p2")])) == copies
    for same in (("a", "file of a", "p2"), ("b", "retagged", "p1"), ("c", "file of c", "p3")):
        assert history.altered(copies, [same]) == 0
    for other in (
        ("a", "file of a", "p1"),
        ("b", "retagged", "p2"),
        ("renamed", "file of b", "p2"),
    ):
        assert history.altered(copies, [other]) == 1
    assert history.replaced(copies, [copy("a", "p2"), copy("b", "p1")]) == 1


@pytest.mark.parametrize("exchange", [True, False])
def test_a_release_replaces_the_old_one_whole(tmp_path, monkeypatch, exchange):
    if not exchange:
        monkeypatch.setattr(publishing, "swap_folders", lambda *_: False)
    out = tmp_path / "out"
    publish(out, {"a/old.wav": b"1"})
    publish(out, {"b/new.wav": b"2"})
    assert set(contents(tmp_path)) == {"out/release.json", "out/b/new.wav", "out/SHA256SUMS"}
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=out, check=True)


def test_only_new_or_touched_audio_is_written_and_all_of_it_has_one_time(tmp_path):
    def times():
        return {path.stat().st_mtime for path in out.glob("*.wav")}

    publish(out := tmp_path / "out", {"a.wav": b"a", "b.wav": b"b"})
    for path in out.glob("*.wav"):
        os.utime(path, (10**9, 10**9))
    (out / "b.wav").write_bytes(b"x")
    assert publish(out, {"a.wav": b"a", "b.wav": b"b", "c.wav": b"c"}) == [b"b", b"c"]
    assert times() == {10**9}
    assert publish(out, {"a.wav": b"a", "b.wav": b"z"}) == [b"z"]
    (time,) = times()
    assert time > 10**9  # or rsync would take the new b.wav for the old


def test_a_failure_midway_leaves_the_old_release(tmp_path):
    publish(tmp_path / "out", {"old.wav": b"1"})
    before = contents(tmp_path)

    def files():
        yield publishing.Audio("new.wav", "", bytes)
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        publishing.publish(tmp_path / "out", writers(DESCRIPTION), files(), "k")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["notes.txt", ".git/HEAD", "card.md"])
def test_what_a_user_put_in_a_release_is_never_lost(tmp_path, name):
    out = tmp_path / "out"
    publish(out, {}, {"card.md": b"ours"})
    (out / name).parent.mkdir(exist_ok=True)
    (out / name).write_text("theirs")
    with pytest.raises(InputError, match=name):
        publish(out, {})
    assert (out / name).read_text() == "theirs"


@pytest.mark.parametrize("description", [b"{}", b"[]", b"not JSON", b'{"format": 1}'])
def test_another_tools_release_is_not_taken_for_ours(tmp_path, description):
    (tmp_path / "release.json").write_bytes(description)
    (tmp_path / "SHA256SUMS").write_text("")
    with pytest.raises(InputError, match="not a voxveil release"):
        publishing.inspect_destination(tmp_path)


def test_names_that_run_out_grow_longer_without_trying_the_short_ones_again(monkeypatch):
    pseudonyms, draws = Pseudonyms(Key(b"k"), [], set()), []
    draw = pseudonyms._draw
    monkeypatch.setattr(pseudonyms, "_draw", lambda *what: draws.append(1) or draw(*what))
    assert len({pseudonyms("S#", str(number)) for number in range(3000)}) == 3000
    assert len(draws) < 4 * 3000
