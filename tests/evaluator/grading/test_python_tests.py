"""What `python-tests` makes of honest code, and of benchmarks that cannot work."""

import gzip
import json

import pytest

from evaluator.errors import EvaluatorFault
from tests.evaluator.grading.coding import CODE_FIELDS, HUMANEVAL, graded_code, humaneval_folder, verdicts
from tests.needs import shared
from tests.world import predictor

ONE = "assert f() == 1"
ITEM = {"task_id": "a", "prompt": "def f():\n", "entry_point": "f", "test": ONE}
CASE = "import unittest\nclass Case(unittest.TestCase):\n  def runTest(self): self.assertEqual(f(), 1)\n"
RUN = "unittest.TextTestRunner().run(Case())"


def add(world, *items, grader="", **how):
    rows = "".join(json.dumps(item) + "\n" for item in items)
    grader = f'name = "python-tests"\n{grader}'
    how = {"fields": CODE_FIELDS} | how
    folder = world.benchmark_folder("code", items=rows, file="items.jsonl", grader=grader, **how)
    return world.evaluator("benchmark", "add", folder)


def test_humanevals_reference_solutions_all_pass(world, each_sandbox, monkeypatch):
    monkeypatch.setenv("EVALRECORD_SANDBOX", each_sandbox.name)
    world.evaluator("benchmark", "add", humaneval_folder(world.folder / "humaneval")).expect(0)
    with gzip.open(shared(HUMANEVAL)) as lines:
        solutions = {row["task_id"]: row["canonical_solution"] for row in map(json.loads, lines)}
    program = predictor('known[row["id"]]', 'known = json.load(open("known.json"))')
    repository = world.repository(program, {"known.json": json.dumps(solutions)})
    results = world.run(repository, benchmark="humaneval").expect(0).json["results"]
    assert (results["metrics"][0]["name"], results["metrics"][0]["value"]) == ("pass@1", "1.000000")
    assert results["samples"] == {"passed": 164, "wrong": 0, "error": 0, "timeout": 0}
    world.verify(world.record).expect(0)


def test_a_record_says_how_samples_failed(world):
    grader = 'metrics = ["pass@1", "pass@2"]\ntime_limit = "500ms"'
    add(world, ITEM, grader=grader, conditions="samples = 8\nruns = 1").expect(0)
    bodies = [" return 1", " return 1", " return 2", " return 1 / 0", " return (", " while True: pass", " "]
    program = predictor("body").replace("        print", f"        for body in {bodies}: print")
    results = world.run(world.repository(program), benchmark="code").expect(0).json["results"]
    assert results["samples"] == {"passed": 2, "wrong": 1, "error": 2, "timeout": 1}
    assert results["missing"] == 2
    assert [metric["value"] for metric in results["metrics"]] == ["0.2500", "0.4643"]  # 1 - 15/28
    assert world.predicates()[3]["definition"]["grader"]["settings"] == [
        {"name": "time_limit", "value": "500ms"}
    ]


def test_tests_see_what_a_direct_call_would_show(sandbox):
    prompt = """
        import math
        class Empty(LookupError):
            def __init__(self, what, code):
                super().__init__(what)
                self.code = code
        def double(x): return 2 * x
    """
    catching = "try: f()\nexcept {} as error: assert {}\nelse: assert False"
    cases = [
        ("def check(candidate): assert candidate(2) == double(2) == f(x=2)", "def f(x): return double(x)"),
        ("assert repr(f((1, {2}, b'3', math.nan))) == \"(1, {2}, b'3', nan)\"", "def f(x): return x"),
        ("assert f(10**5000) == 10**5001", "def f(x): return 10 * x"),
        ("x = [[2, 1]]; y = x[0]; assert f(x) is y and y == [1, 2]", "def f(x): x[0].sort(); return x[0]"),
        ("assert list(f(3)) == [0, 1, 2]", "def f(n): yield from range(n)"),
        ("assert f(5) == 120", "def f(n): return n * f(n - 1) if n else 1"),
        (catching.format("ValueError", "str(error) == 'no'"), "def f(): raise ValueError('no')"),
        (catching.format("Empty", "error.code == 7"), "def f(): raise Empty('stack', 7)"),
        (catching.format("KeyError", "error.args == (3,)"), "class E(KeyError): ...\ndef f(): raise E(3)"),
        (
            "import json\n" + catching.format("json.JSONDecodeError", 1),
            "import json\nf = lambda: json.loads('')",
        ),
        (ONE, "def f(): print('x' * 10**6); return 1\nif __name__ == '__main__': input()"),
        (
            ONE,
            "import dataclasses, hashlib\n@dataclasses.dataclass\nclass A: x: int\nf = lambda: A(1).x",
        ),
    ]
    assert graded_code(sandbox, cases, prompt).notes == [""] * len(cases)


def test_code_may_use_files_threads_and_processes(each_sandbox):
    code = """
        import concurrent.futures, pathlib, subprocess
        def f():
            pathlib.Path("note").write_text("1")
            with concurrent.futures.ThreadPoolExecutor() as pool:
                return int(pool.submit(subprocess.check_output, ["cat", "note"]).result())
    """
    tests_with_a_file = f"import tempfile\nwith tempfile.TemporaryFile(): {ONE}"
    assert verdicts(each_sandbox, [(ONE, code), (tests_with_a_file, "f = lambda: 1")]) == ["passed"] * 2


@pytest.mark.parametrize(
    "tests", ["def check(candidate): return candidate() == 1", f"{CASE}assert {RUN}.wasSuccessful()"]
)
def test_a_verdict_that_is_returned_counts(world, sandbox, tests):
    add(world, ITEM | {"test": tests}).expect(0)
    assert verdicts(sandbox, [(tests, "f = lambda: 1"), (tests, "f = lambda: 2")]) == ["passed", "wrong"]


def test_sleeping_runs_out_of_time_too(sandbox):
    sleeps = "import time\nf = lambda: time.sleep(1000)"
    cases = [(ONE, sleeps), (ONE, f"open('file', 'w')\n{sleeps}")]
    assert verdicts(sandbox, cases, time_limit="200ms") == ["timeout"] * 2


def test_random_tests_draw_the_same_each_time_and_not_what_the_candidate_draws(sandbox):
    case = "import random\nx = random.random()\nassert f() == x, x", "from random import random as f"
    first, second = (graded_code(sandbox, [case]).notes[0] for _ in range(2))
    assert first == second and first.startswith("wrong: line 3 of the tests: AssertionError: 0.")


@pytest.mark.parametrize(
    ("tests", "cause"),
    [
        ("import no_such_package\n" + ONE, "no_such_package"),
        ("def check(candidate): pass", "without calling"),
        ("assert f(lambda: 1)", "function is no plain value"),
    ],
)
def test_tests_that_can_judge_nothing_are_the_evaluators_fault(sandbox, tests, cause):
    with pytest.raises(EvaluatorFault, match=cause):
        graded_code(sandbox, [(tests, "f = lambda *_: 1")])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"test": "assert ("}, "is not Python"),
        ({"test": "def test_f():\n  assert f() == 1"}, "would never run"),
        ({"test": f"{CASE}{RUN}"}, "any solution would pass"),
        ({"test": f"{CASE}unittest.main(__name__, exit=False)"}, "any solution would pass"),
        ({"entry_point": "f()"}, "no name of a function"),
        ({"prompt": "Write a function."}, "the prompt is not Python"),
    ],
)
def test_an_item_that_cannot_work_is_refused_with_its_line(world, change, message):
    refusal = add(world, ITEM, ITEM | {"task_id": "b"} | change).expect(2).err
    assert "line 2" in refusal and message in refusal


def test_the_fields_may_have_other_names_and_stay_hidden(world):
    item = {
        "task_id": "a",
        "text": "Return 1.",
        "header": "def g():\n",
        "name": "g",
        "test": "assert g() == 1",
    }
    fields = 'id = "task_id"\ninputs = ["text"]\nlabel = "test"'
    add(world, item, fields=fields, grader='prompt = "header"\nentry_point = "name"').expect(0)
    repository = world.repository(predictor('" return %d" % (set(row) == {"id", "text"})'))
    assert world.run(repository, benchmark="code").expect(0).json["results"]["samples"]["passed"] == 1
