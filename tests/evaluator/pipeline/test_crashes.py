"""A logged submission gets exactly one evaluation, wherever the evaluator dies."""

import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from attest.predicates.base import Predicate
from evaluator.errors import EvaluatorFault
from evaluator.pipeline import evaluate
from tests.world import EVALUATOR, predictor

# Runs the command, and kills its own process when the named function is called or has returned.
DYING = """
import os, pkgutil, signal, sys
from evaluator.cli import main
place, name, when, *arguments = sys.argv[1:]
owner = pkgutil.resolve_name(place)
real = getattr(owner, name)
def fatal(*args, **keywords):
    if when == "after":
        real(*args, **keywords)
    os.kill(os.getpid(), signal.SIGKILL)
setattr(owner, name, fatal)
main(arguments)
"""
STEPS = "evaluator.pipeline.evaluate"


def logged(world):
    world.home.log.check()
    return [world.home.statement_at(position, Predicate).predicate for position in range(2, world.log_size)]


def arguments(world, repository):
    assert world.sandbox
    return ["run", "parity", repository, "--home", world.home_path, "-o", world.record]


@pytest.mark.parametrize(
    ("place", "name", "when", "outcome"),
    [
        (STEPS, "prepare", "after", None),
        ("evaluator.home:Writer", "log", "after", None),
        (STEPS, "carry_out", "before", "aborted"),
        ("evaluator.sandbox:Finished", "open_output", "before", "aborted"),
        (STEPS, "judge", "after", "aborted"),
        ("evaluator.pipeline.conclusion", "disclose", "after", "aborted"),
        (STEPS, "conclude", "after", "reproduced"),
    ],
    ids=["prepared", "signed", "admitted", "running", "graded", "concluding", "logged"],
)
def test_the_next_command_closes_what_a_killed_one_left_open(world, place, name, when, outcome):
    world.add(more="[policy]\nbudget = 1")
    repository = world.repository()
    died = subprocess.run(
        [sys.executable, "-c", DYING, place, name, when, *arguments(world, repository)], check=False
    )
    assert died.returncode == -signal.SIGKILL

    assert [row["outcome"] for row in world.evaluator("list", "--json").json] == (
        [outcome] if outcome else []
    )
    world.run(repository).expect(0)  # within a budget of one
    kinds = Counter(predicate.kind for predicate in logged(world))
    assert kinds["submission"] == kinds["evaluation"] == (2 if outcome == "aborted" else 1)
    assert world.predicates()[1]["aborted"] == (outcome == "aborted")


def test_a_living_run_is_left_alone_and_a_stopped_one_closes_itself(world):
    world.add()
    repository = world.repository(predictor(before="import time; time.sleep(120)"))
    with subprocess.Popen(
        [*EVALUATOR, *arguments(world, repository)], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert any(line.startswith("Run 1") for line in process.stderr)
            time.sleep(0.2)
            assert [row["outcome"] for row in world.evaluator("list", "--json").json] == ["pending"]
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()
    assert (logged(world)[-1].outcome, logged(world)[-1].failure) == ("aborted", "interrupted")


@pytest.mark.parametrize(
    ("faults", "outcome"), [(evaluate.TRIES - 1, "reproduced"), (evaluate.TRIES, "aborted")]
)
def test_the_evaluators_own_fault_is_retried_and_then_aborts(world, monkeypatch, faults, outcome):
    real, pending = evaluate.execute, [EvaluatorFault("sandbox", "it broke")] * faults

    def flaky(*args, **keywords):
        if pending:
            raise pending.pop()
        return real(*args, **keywords)

    monkeypatch.setattr(evaluate, "execute", flaky)
    world.add()
    world.run(world.repository())
    assert [getattr(predicate, "outcome", None) for predicate in logged(world)] == [None, outcome]
