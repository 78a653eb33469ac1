"""Input past a limit is refused quickly and in little memory, and docs/limits.md gives each limit truly."""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pkgutil import resolve_name

import pytest

from attest.encoding import MAX_FILE_BYTES, MAX_VALUES, read_json
from attest.errors import Unreadable
from tests.fuzz import oversized
from tests.needs import ROOT, absent

UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "minutes": 60}


@pytest.mark.parametrize("name", oversized.CASES)
def test_it_is_refused_under_caps_on_memory_and_time(name, tmp_path):
    if sys.platform != "linux":
        absent("only Linux enforces a cap on address space")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([oversized.__name__])
    with ProcessPoolExecutor(1, context) as child:
        try:
            wanted, said = child.submit(oversized.attempt, name, tmp_path).result()
        except BrokenProcessPool:
            pytest.fail("the reader was killed at its cap")
    assert wanted in said
    assert len(said) < 2000


def test_only_values_count_as_values():
    text = b'"' + b'[{,\\"1 ' * MAX_VALUES + b'"'
    assert len(read_json(text, max_bytes=len(text))) == 6 * MAX_VALUES
    numbers = b"[" + b"-1," * MAX_VALUES + b"0]"
    with pytest.raises(Unreadable, match="keys and values"):
        read_json(numbers, max_bytes=2 * MAX_FILE_BYTES)


def test_the_page_gives_each_constants_value():
    rows = re.findall(r"^\|(?!-| What \|).*", (ROOT / "docs/limits.md").read_text(), re.MULTILINE)
    assert rows
    for row in rows:
        number, unit, constant = re.fullmatch(r"\|.*\| ([\d,]+) ?(.*) \| `(.+)` \|", row).groups()
        assert int(number.replace(",", "")) * UNITS.get(unit, 1) == resolve_name(constant), row
