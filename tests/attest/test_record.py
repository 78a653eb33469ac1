import pytest

from attest.errors import Unreadable
from attest.record import read_record
from attest.trust import Trust
from corpus.generator.kit import GOOD, TRUST


def test_swapped_files_are_named():
    with pytest.raises(Unreadable, match="the trust file, not the record file"):
        read_record(TRUST)
    with pytest.raises(Unreadable, match="the record file, not the trust file"):
        Trust.parse(GOOD)
