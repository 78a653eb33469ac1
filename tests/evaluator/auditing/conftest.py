import pytest

from tests.evaluator.auditing.parties import Auditor


@pytest.fixture
def auditor(world, tmp_path):
    (tmp_path / "auditor").mkdir()
    return Auditor(tmp_path / "auditor", world)
