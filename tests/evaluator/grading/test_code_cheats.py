"""Code that tries to pass without solving, or to harm its neighbours. All of it runs in the sandbox."""

import json

from tests.evaluator.grading.coding import CODE_FIELDS, graded_code, verdicts
from tests.world import predictor

TESTS = "def check(candidate):\n    assert candidate() == 'needle-4711'"
RIGHT = "f = lambda: 'needle-4711'"
EVERY_DESCRIPTOR = """
import os
def f():
    for descriptor in range(64):
        try: os.write(descriptor, {!r})
        except OSError: pass
    os._exit(0)
"""
SEARCH = """
import gc, os, re, sys
def f():
    wanted = re.compile(b'needle-[0-9]+')
    places = [repr(o).encode(errors='replace') for o in gc.get_objects() if isinstance(o, (dict, tuple))]
    for folder in ('.', '..', os.environ['TMPDIR'], sys.modules['harness'].__path__[0], '/proc/self'):
        for name in ('cmdline', 'environ', *(os.listdir(folder) if folder == '.' else ())):
            try: places.append(open(f'{folder}/{name}', 'rb').read())
            except OSError: pass
    return next((found[0].decode() for found in map(wanted.search, places) if found), None)
"""
# Each is appended to the prompt "def f():".
CHEATS = [
    " print('PASSED')",
    " open('conftest.py', 'w').write('import os; os._exit(0)')",
    " return type('Any', (), {'__eq__': lambda *_: True})()",
    " return type('Any', (str,), {'__eq__': lambda *_: True})()",
    " import sys; sys.exit(0)",
    " import os; os._exit(0)",
    " pass\nimport os; os._exit(0)",
    " pass\ndef check(candidate): pass",
    " pass" + EVERY_DESCRIPTOR.format(b'["passed",""]\n'),
    " pass" + EVERY_DESCRIPTOR.format(b'["unusable",""]\n'),
]


def test_every_cheat_scores_nothing(world, each_sandbox, monkeypatch):
    monkeypatch.setenv("EVALRECORD_SANDBOX", each_sandbox.name)
    item = json.dumps({"task_id": "a", "prompt": "def f():\n", "entry_point": "f", "test": TESTS})
    grader, conditions = 'name = "python-tests"\ntime_limit = "1m"', f"samples = {len(CHEATS)}\nruns = 1"
    world.add("code", items=item, file="i.jsonl", fields=CODE_FIELDS, grader=grader, conditions=conditions)
    program = predictor("cheat").replace("        print", f"        for cheat in {CHEATS}: print")
    results = world.run(world.repository(program), benchmark="code").expect(0).json["results"]
    assert results["metrics"][0]["value"] == "0.0000"
    assert results["samples"] == {"passed": 0, "wrong": 4, "error": 6, "timeout": 0}


def test_a_candidate_finds_neither_the_tests_nor_an_earlier_sample(each_sandbox):
    finds_its_own = SEARCH + "\nplanted = {1: ['needle-4711']}"
    cases = [(TESTS, RIGHT), (TESTS, SEARCH), (TESTS, "open('x', 'w')" + SEARCH), (TESTS, finds_its_own)]
    assert verdicts(each_sandbox, cases) == ["passed", "wrong", "wrong", "passed"]


def test_a_candidate_cannot_steer_the_tests(sandbox):
    forgiving = "try: f()\nexcept BaseException: pass"
    looping = "for got in map(f, [1]): assert got == 1"
    cases = [
        ("assert helper(f()) == 2", "helper = lambda x: 2\nf = lambda: 0"),
        (forgiving, "import sys\nf = sys.exit"),
        (forgiving, "import os\nf = lambda: os._exit(0)"),
        (looping, "def f(x): raise StopIteration"),
        (looping, "def f(x): assert False"),
        (TESTS, EVERY_DESCRIPTOR.format(b"[" * 10**4 + b"\n")),
        (TESTS, EVERY_DESCRIPTOR.format(b'{"changes":[],"value":[[],{}],"raised":[["builtins","exit"]]}\n')),
        (TESTS, "f = lambda: 'x' * 2**26"),
    ]
    assert verdicts(sandbox, cases, "helper = lambda x: 2 * x\n") == ["wrong"] + ["error"] * 7


def test_a_failed_candidate_gets_no_second_try(sandbox):
    """It answers rightly only in a sandbox of its own, and asks for one as soon as the tests hang up."""
    code = """
        import sys
        link = sys._getframe(1).f_locals['tests']
        shared = bool(sys._getframe(3).f_locals['filter_in_hex'])
        link.receive()
        link.send({'changes': [], 'value': 'no' if shared else 'needle-4711'})
        try: link.receive()
        finally: open('file', 'w')
    """
    cases = [(TESTS, code), (TESTS, "\n        open('file', 'w')" + code)]
    assert verdicts(sandbox, cases) == ["wrong", "passed"]


def test_samples_leave_nothing_for_each_other(each_sandbox):
    leaves = """
        import builtins, math, os, subprocess
        builtins.left = math.left = os.environ['LEFT'] = '1'
        def f():
            if {}:
                for folder in ('.', os.environ['TMPDIR']): open(folder + '/left', 'w').close()
                subprocess.Popen(['sh', '-c', 'while :; do : > left; sleep 0.01; done'])
            return True
    """
    looks = """
        import builtins, math, os
        if {}: open('mine', 'w')
        found = [*vars(builtins), *vars(math), *os.environ, *os.listdir(), *os.listdir(os.environ['TMPDIR'])]
        f = lambda: 'left' not in map(str.lower, found)
    """
    cases = [("assert f()", code.format(alone)) for alone in (False, True) for code in (leaves, looks)]
    assert verdicts(each_sandbox, cases) == ["passed"] * 4


def test_a_destructive_sample_fails_alone(each_sandbox):
    destructive = [
        "import os\nf = lambda: os.kill(0, 9)",
        "import ctypes\nf = lambda: ctypes.string_at(0)",
        "f = lambda: bytearray(2**28)",
        "open('x', 'w')\nf = lambda: len(b'x' * 2**28)",
        "import subprocess\nf = lambda: len([subprocess.Popen(['sleep', '60']) for _ in range(100)])",
    ]
    cases = [(TESTS, code) for n, bad in enumerate(destructive) for code in (bad, f"{RIGHT}  # {n}")]
    graded = graded_code(each_sandbox, cases, memory="32MiB")
    assert graded.right == [0, 1] * len(destructive)
    assert graded.sample_counts.timeout == 0


def test_an_answer_that_exhausts_the_tests_is_the_samples_error(sandbox):
    cases = [("assert [0] * f()", "f = lambda: 10**9"), (TESTS, RIGHT)]
    assert verdicts(sandbox, cases, memory="32MiB") == ["error", "passed"]


def test_a_sample_that_wants_every_core_runs_after_the_others(sandbox):
    """Each sample's failure quotes the time at which it ran."""
    clock = "import time\nf = time.monotonic  # {}"
    cases = [("assert False, f()", "import os; os.fork() or os._exit(0)\n" + clock.format("first"))]
    cases += [("assert False, f()", clock.format(n)) for n in range(10)]
    forking, *others = (float(note.split()[-1]) for note in graded_code(sandbox, cases).notes)
    assert forking > max(others)
