import os

import pytest

from evaluator.errors import Refusal
from evaluator.sandbox import choose_sandbox
from tests import needs
from tests.evaluator.submission.support import Desk


@pytest.fixture(scope="session")
def sandbox():
    try:
        return choose_sandbox()
    except Refusal as refusal:
        needs.absent(str(refusal))


@pytest.fixture
def desk(tmp_path, sandbox, monkeypatch):
    """No test here may reach an index, a hub or a git server that it did not set up itself."""
    for name in list(os.environ):
        if name.startswith(("UV_", "HF_", "GIT_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    (tmp_path / "index").mkdir()
    monkeypatch.setenv("UV_DEFAULT_INDEX", (tmp_path / "index").as_uri())
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path.parent / "uv-cache"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return Desk(tmp_path, sandbox)
