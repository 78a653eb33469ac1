import pytest

from tests.verify_cli.log.lying import LyingLog


@pytest.fixture
def log(tmp_path):
    return LyingLog(tmp_path)


@pytest.fixture
def form(log):
    return log.form(log.benchmark())
