"""A withheld score cannot be told from anything that is published, until it is released."""

import json
import re

import pytest
from sqlmodel import select

from attest.predicates.base import Predicate
from evaluator.home.tables import RunRow
from tests.evaluator.holdout.support import benchmark, refreshed, right_on
from tests.world import PARITY_ITEMS, RIGHT, World, predictor

# What differs between any two homes: keys, signatures, salted digests and the clock.
RANDOM = re.compile(r"[A-Za-z0-9+/]{43,}=*|\b[0-9a-f]{8,}\b|\b[0-9a-f]{4}( [0-9a-f]{4}){7}\b")
CLOCK = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\dZ)?")


def public_view(folder, disclosure, flipped):
    """All that shows of two attempts. Only the labels vary, and with them the second attempt's score."""
    header, *rows = PARITY_ITEMS.splitlines()
    rows = [row[:-1] + str(int(row[-1]) ^ (n in flipped)) for n, row in enumerate(rows)]
    rows = [f"{row},{'ab'[n % 2]}" for n, row in enumerate(rows)]
    world = World(folder)
    world.add(
        items="\n".join([f"{header},part", *rows]),
        fields='id = "id"\ninputs = ["number"]\nlabel = "label"\ndomain = "part"',
        grader='name = "exact"\nmetrics = ["accuracy", "macro_f1"]',
        more=f'[policy]\ndisclosure = "{disclosure}"\nbar = "0.4"',
    )
    # The first attempt answers no item whose label varies, so that a ladder's step is the same in both.
    world.run(world.repository(predictor(f'{RIGHT} if row["number"] not in "0 7 14 21".split() else ""')))
    second = [right_on(world, range(10)), "--claim", "accuracy=0.5"]
    commands = [
        world.evaluator("run", "parity", *second, "-o", world.record),
        world.run(*second),
        world.verify(world.record),
        world.verify(world.record, "--json"),
        *(world.evaluator("list", *options) for options in ([], ["--json"])),
        *(benchmark(world, "show", *options) for options in ([], ["--json"])),
    ]
    log = [json.dumps(world.home.statement_at(n, Predicate).raw) for n in range(world.log_size)]
    texts = [world.record.read_text(), *log, *(f"{done.code} {done.out} {done.err}" for done in commands)]
    view = "\n".join(texts).replace(str(folder), "")
    return world, RANDOM.sub(lambda found: "#" * len(found[0]), CLOCK.sub("TIME", view))


@pytest.mark.parametrize("disclosure", ["ladder", "sealed"])
def test_two_withheld_runs_look_the_same_until_they_are_released(tmp_path, disclosure):
    one, view = public_view(tmp_path / "1", disclosure, flipped=())
    other, other_view = public_view(tmp_path / "2", disclosure, flipped=range(4))
    assert view.splitlines() == other_view.splitlines()

    for world, accuracy, cleared in ((one, "0.5000", True), (other, "0.3000", False)):
        ids = [run["id"] for run in world.evaluator("list", "--json").json]
        assert "freeze" in benchmark(world, "release").expect(2).err
        benchmark(world, "freeze").expect(0)
        refreshed(world, ids[1]).expect(4)
        assert benchmark(world, "release", "--json").json["released"] == ids
        results = refreshed(world, ids[1]).expect(0).json["results"]
        assert (results["metrics"][0]["value"], results["bar"]["cleared"]) == (accuracy, cleared)
        assert accuracy in world.evaluator("list").out
        assert benchmark(world, "release", "--json").json["released"] == []


def test_the_comparison_would_notice_a_score(tmp_path):
    _, view = public_view(tmp_path, "exact", flipped=range(4))
    assert "0.3000" in view


def test_a_freeze_closes_submissions_once_and_for_all(world):
    world.add()
    repository = world.repository()
    first = world.run(repository).expect(0).json["id"]
    frozen = benchmark(world, "freeze", "--json").json
    size = world.log_size
    assert benchmark(world, "freeze", "--json").json == frozen | {"new": False}
    assert "frozen" in world.run(repository, "--again").expect(2).err
    assert world.run(repository).expect(0).json["id"] == first
    assert world.log_size == size


def test_a_failure_is_released_too_and_altered_findings_are_not(world):
    world.add(more='[policy]\ndisclosure = "sealed"')
    failed = world.run(world.repository("raise SystemExit(1)")).expect(4).json["id"]
    assert "exit-status" not in world.record.read_text()
    benchmark(world, "freeze").expect(0)

    def replace_in_findings(old, new):
        with world.home.writing() as writer:
            row = writer.session.exec(select(RunRow)).one()
            row.findings = row.findings.replace(old, new)

    replace_in_findings(b"exit-status", b"time-limit")
    assert "backup" in benchmark(world, "release").expect(2).err
    replace_in_findings(b"time-limit", b"exit-status")
    benchmark(world, "release").expect(0)
    refreshed(world, failed).expect(4)
    assert "exit-status" in world.record.read_text()
