import gzip
import io
import random

import pytest

from evaluator.errors import Refusal
from evaluator.submission.upload import _inflate


def inflated(packed, step):
    file = io.BytesIO()
    _inflate((packed[start : start + step] for start in range(0, len(packed), step)), file, 2**30)
    return file.getvalue()


@pytest.mark.parametrize("step", [1, 7, 4096, 2**24])
def test_an_upload_reads_the_same_however_it_arrives_and_only_if_it_is_whole(step):
    data = random.Random(step).randbytes(3000) + bytes(3 << 20)
    packed = gzip.compress(data)
    assert inflated(packed, step) == data
    for damaged in (packed[:-1], packed + b"\0", packed * 2, packed[:-8] + bytes(8)):
        with pytest.raises(Refusal):
            inflated(damaged, step)
