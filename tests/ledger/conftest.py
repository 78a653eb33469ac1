import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from ledger.export import export_log
from ledger.store import Log, open_database
from tests.ledger.support import LOG, append, entries


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/log.db"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def engine(url):
    engine = open_database(url)
    yield engine
    engine.dispose()


@pytest.fixture
def log(engine):
    return Log(engine)


@pytest.fixture
def sqlite_log(tmp_path):
    """For tests of what lies above the store, where the kind of database makes no difference."""
    log = Log(open_database(tmp_path / "log.db"))
    yield log
    log.engine.dispose()


@pytest.fixture(scope="session")
def large_export(tmp_path_factory):
    """A log of 70,000 entries, which has tiles on three levels, and the folder it was exported to."""
    folder = tmp_path_factory.mktemp("large")
    log = Log(open_database(folder / "log.db"))
    append(log, entries(70_000))
    export_log(log, folder / "site", log.checkpoint(LOG))
    yield log, folder / "site"
    log.engine.dispose()


@pytest.fixture
def small_disk():
    """Gives an empty file system of so many megabytes."""
    with ExitStack() as stack:

        def mount(megabytes):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="disk-", dir="/tmp")))
            command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
            if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
                pytest.skip("filling a real disk needs the right to mount a small tmpfs")
            stack.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
            return folder

        yield mount
