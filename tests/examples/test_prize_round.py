import os
import subprocess
import sysconfig
from pathlib import Path

from tests.repos import GIT_SETTINGS
from tests.world import need_sandbox, verify

SCRIPT = Path(__file__).parents[2] / "examples/prize-round/round.sh"


def test_the_memoriser_falls_to_chance_and_the_honest_entry_holds(tmp_path):
    need_sandbox()
    folder, path = tmp_path / "round", f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"
    environment = os.environ | GIT_SETTINGS | {"PATH": path}
    done = subprocess.run(["sh", SCRIPT, folder], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    def accuracy(name):
        verdict = verify(folder / f"{name}.json", "--trust", folder / "home/trust.json", "--json").expect(0)
        return float(verdict.json["results"]["metrics"][0]["value"])

    assert accuracy("honest-practice") == accuracy("memoriser-practice") == accuracy("honest-final") == 1
    assert abs(accuracy("memoriser-final") - 0.5) <= 0.01
