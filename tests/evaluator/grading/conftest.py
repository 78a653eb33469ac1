import pytest

from evaluator.errors import EvaluatorFault
from evaluator.sandbox.choice import BACK_ENDS
from tests.needs import absent
from tests.world import need_sandbox


@pytest.fixture(scope="session")
def sandbox():
    return need_sandbox()


@pytest.fixture(scope="session", params=BACK_ENDS)
def each_sandbox(request):
    try:
        chosen = BACK_ENDS[request.param]()
        chosen.probe([])
    except (OSError, EvaluatorFault) as error:
        absent(f"{request.param} does not work here: {error}")
    return chosen
