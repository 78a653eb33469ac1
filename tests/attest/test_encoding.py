import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attest.encoding import MAX_DEPTH, MAX_FILE_BYTES, MAX_INTEGER, canonical, read_json
from attest.errors import Unreadable
from tests.needs import module, shared

values = st.recursive(
    st.none() | st.booleans() | st.integers(-MAX_INTEGER, MAX_INTEGER) | st.text(),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.text(st.characters(codec="ascii")), inner, max_size=4)
    ),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(values)
def test_canonical_form_is_that_of_the_rfc8785_package(value):
    assert canonical(value) == module("rfc8785").dumps(value)
    assert read_json(canonical(value)) == value


@pytest.mark.parametrize("name", ["arrays", "unicode"])
def test_rfc8785_vectors_within_our_subset(name):
    written = shared(f"vectors/rfc8785/input/{name}.json").read_bytes()
    assert canonical(read_json(written)) == shared(f"vectors/rfc8785/output/{name}.json").read_bytes()


@pytest.mark.parametrize(
    ("name", "why"),
    [("french", "ASCII"), ("weird", "ASCII"), ("structures", "floating"), ("values", "floating")],
)
def test_rfc8785_vectors_beyond_our_subset_are_refused_and_their_strings_agree(name, why):
    written = shared(f"vectors/rfc8785/input/{name}.json").read_bytes()
    with pytest.raises(Unreadable, match=why):
        read_json(written)
    expected = shared(f"vectors/rfc8785/output/{name}.json").read_bytes()
    for key, value in json.loads(written).items():
        assert canonical(key) + b":" + (canonical(value) if isinstance(value, str) else b"") in expected


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b'{"a": 1, "a": 1}', "occurs twice"),
        (b'{"a": 1, "\\u0061": 2}', "occurs twice"),
        (b"[1.0]", "floating"),
        (b"[1e2]", "floating"),
        (b"[NaN]", "floating"),
        (b"[9007199254740992]", "beyond"),
        (b"[" + b"9" * 10_000 + b"]", "beyond"),
        (b'["\\ud800"]', "not Unicode"),
        (b'["\xff"]', "not Unicode"),
        (b"", "not JSON"),
        (b'{"a":\n}', "line 2"),
        (b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1), "32 levels"),
        (b"[" * 1_000_000, "32 levels"),
        (b" " * MAX_FILE_BYTES + b"1", "4 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_parsers_could_disagree_on_is_refused(data, why):
    with pytest.raises(Unreadable, match=why):
        read_json(data)


def test_nesting_at_the_limit_is_read():
    nested = b"[" * MAX_DEPTH + b"]" * MAX_DEPTH
    assert canonical(read_json(nested)) == nested
