import pytest

from tests.evaluator.site.support import Scribe, client_of


@pytest.fixture
def scribe(world):
    return Scribe(world.home)


@pytest.fixture
def client(world):
    return client_of(world.home)
