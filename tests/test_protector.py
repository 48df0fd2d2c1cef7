import numpy as np
import pytest
import soundfile
from builders import RATE, buzz, rows
from hypothesis import given
from hypothesis import strategies as st

from voxveil import InputError, Protector


@pytest.fixture(scope="module")
def protector(finished):
    return Protector.load(finished.work, "ann")


def streamed(stream, samples, cuts):
    pieces = [stream.push(chunk) for chunk in np.split(samples, sorted(cuts))]
    return np.concatenate([*pieces, stream.flush()])


def test_an_array_is_treated_as_the_job_treats_its_file(finished, protector):
    entry = rows(finished.work / "ledger")[0]
    released, _ = soundfile.read(finished.out / entry["released_path"])
    for dtype in ("float64", "int16"):
        samples, rate = soundfile.read(entry["source_path"], dtype=dtype)
        np.testing.assert_allclose(protector.protect(samples, rate), released, atol=1 / 32767)


cuts = st.lists(st.integers(0, 150_000), max_size=12)


@given(cuts, st.sampled_from([8000, 16_000, 44_100]), st.sampled_from([0.01, 0.1, 1.0]))
def test_a_stream_equals_an_array_at_a_fixed_level(protector, cuts, rate, level):
    samples = buzz(seconds=5, rate=rate, level=level)
    whole = protector.protect(samples, rate, level=level)
    assert np.array_equal(streamed(protector.stream(rate, level=level), samples, cuts), whole)
    assert len(whole) == 5 * RATE
    assert np.abs(whole).max() <= 1


@given(cuts)
def test_a_stream_with_no_level_does_not_depend_on_its_chunks(protector, cuts):
    samples = buzz(seconds=5)
    expected = streamed(protector.stream(), samples, [])
    np.testing.assert_allclose(streamed(protector.stream(), samples, cuts), expected, atol=1e-7)


def test_a_stream_with_no_level_follows_a_louder_speaker(protector):
    loud = buzz(seconds=12, level=0.3)
    live = protector.stream().push(loud) - loud
    whole = protector.protect(loud, RATE) - loud
    assert live[-RATE:].std() == pytest.approx(whole[-RATE:].std(), rel=0.2)


@pytest.mark.parametrize(
    ("samples", "level", "message"),
    [
        (np.zeros(RATE), None, "silent"),
        (np.append(buzz(), np.nan), 0.1, "NaN"),
        (buzz()[None], None, "shaped"),
        (np.ones(RATE, np.uint8), None, "must be floats"),
        (buzz(), 0, "level"),
    ],
)
def test_what_cannot_be_protected_is_refused(protector, samples, level, message):
    with pytest.raises(InputError, match=message):
        protector.protect(samples, RATE, level=level)


def test_an_unknown_speaker_or_folder_is_refused(finished, tmp_path):
    with pytest.raises(InputError, match="ann, bob"):
        Protector.load(finished.work, "eve")
    with pytest.raises(InputError, match="no trained speaker"):
        Protector.load(tmp_path / "nothing")
