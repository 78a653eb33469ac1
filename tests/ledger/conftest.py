import pytest

from ledger.store import Log, open_database
from tests.postgres import postgres_server, postgres_url  # noqa: F401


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
