"""Each does what its namesake in memory does, on either side of its limit."""

from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from voxveil import spools
from voxveil.schemas.tables import Pseudonym

limits = st.integers(1, 9)
rows = st.lists(st.builds(Pseudonym, st.sampled_from("abc"), st.text(), st.text()), max_size=30)


@given(rows, limits, st.slices(30))
def test_a_spool_is_a_list_and_sorts_as_one(items, limit, some):
    with mock.patch.multiple(spools, HELD=limit, _PAGE=2):
        spooled = spools.spool(iter(items))
        assert (list(spooled), len(spooled), spooled[some]) == (items, len(items), items[some])
        assert list(spools.ordered(items, lambda row: row.form)) == sorted(
            items, key=lambda row: row.form
        )
        groups = {form: own for form in "abc" if (own := [i for i in items if i.form == form])}
        assert dict(spools.grouped(items, lambda row: row.form)) == groups


keys = st.sampled_from(["", "1", "01", "a\0b", "a\0c", "\udce9"]) | st.text(max_size=1)


@given(st.lists(st.tuples(keys, st.none() | st.integers())), limits)
def test_an_index_is_a_dict(changes, limit):
    index, expected = spools.Index(), {}
    with mock.patch.object(spools, "HELD", limit):
        for key, value in changes:
            if value is None:
                assert index.pop(key, None) == expected.pop(key, None)
            else:
                index[key] = expected[key] = value
            assert (key in index, len(index), bool(index)) == (
                key in expected,
                len(expected),
                bool(expected),
            )
    assert list(index.items()) == list(expected.items())
