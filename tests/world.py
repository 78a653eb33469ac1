"""A real evaluator in a temporary folder, driven through its commands as a user would."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from evaluator import cli as evaluator_cli
from evaluator.errors import Refusal
from evaluator.home import Home
from evaluator.sandbox import choose_sandbox
from tests.needs import absent
from tests.repos import commit
from verify_cli import cli as verify_cli

# For tests that need a process of their own.
EVALUATOR = [sys.executable, "-m", "evaluator"]
VERIFY = [sys.executable, "-m", "verify_cli"]

PARITY_ITEMS = "id,number,label\n" + "".join(f"q{n},{n * 7 % 31},{n * 7 % 31 % 2}\n" for n in range(20))
RIGHT = 'int(row["number"]) % 2'


def predictor(expression=RIGHT, before=""):
    """A program that answers each `row` of its inputs with `expression`."""
    return f"""\
import json, os
{before}
with open(os.environ["EVAL_OUTPUT"] + "/predictions.jsonl", "w") as output:
    for row in map(json.loads, open(os.environ["EVAL_INPUTS"])):
        print(json.dumps({{"id": row["id"], "prediction": {expression}}}), file=output)
"""


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def expect(self, code):
        assert self.code == code, f"exit {self.code}, not {code}\n{self.out}{self.err}"
        return self


def _call(main, arguments):
    """Run a command in this process, which saves its start-up time."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    return Result(code or 0, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def evaluator(*arguments):
    return _call(evaluator_cli.main, arguments)


def verify(*arguments):
    return _call(verify_cli.main, arguments)


def need_sandbox():
    try:
        return choose_sandbox()
    except Refusal as refusal:
        absent(str(refusal))


class World:
    def __init__(self, folder, name="example.org/evals", *init_options):
        self.folder, self.name = Path(folder), name
        self.home_path = self.folder / "home"
        self.trust = self.home_path / "trust.json"
        self.record = self.folder / "record.json"
        self._numbers = count()
        self.evaluator("init", "--name", name, *init_options).expect(0)

    @cached_property
    def home(self):
        return Home(self.home_path)

    @cached_property
    def sandbox(self):
        return need_sandbox()

    @property
    def log_size(self):
        return self.home.log.head().size

    def evaluator(self, *arguments):
        return evaluator("--home", self.home_path, *arguments)

    def verify(self, *arguments):
        return verify(*arguments, "--trust", self.trust)

    def benchmark_folder(
        self,
        name="parity",
        *,
        items=PARITY_ITEMS,
        file="items.csv",
        visibility="private",
        fields='id = "id"\ninputs = ["number"]\nlabel = "label"',
        grader='name = "exact"',
        conditions="runs = 1",
        more="",
    ):
        """By default, twenty numbers to be called odd or even. `more` is further TOML tables."""
        folder = self.folder / f"benchmark-{next(self._numbers)}"
        folder.mkdir()
        (folder / file).write_bytes(items.encode() if isinstance(items, str) else items)
        (folder / "benchmark.toml").write_text(
            f'name = "{name}"\nversion = "1"\nvisibility = "{visibility}"\n'
            f'[items]\nfile = "{file}"\n{fields}\n[grader]\n{grader}\n[conditions]\n{conditions}\n{more}\n'
        )
        return folder

    def add(self, name="parity", **how):
        folder = self.benchmark_folder(name, **how)
        self.evaluator("benchmark", "add", folder).expect(0)
        return folder

    def repository(self, program=None, files=None, manifest=""):
        folder = self.folder / f"repository-{next(self._numbers)}"
        toml = f'command = ["python", "predict.py"]\n{manifest}\n'
        commit(folder, {"submission.toml": toml, "predict.py": program or predictor(), **(files or {})})
        return folder

    def run(self, repository, *options, benchmark="parity"):
        """`evaluator run --json`, which writes `self.record`."""
        assert self.sandbox
        return self.evaluator("run", benchmark, repository, "-o", self.record, "--json", *options)

    def predicates(self):
        """Of the last record, as plain JSON: evaluation, submission, form, benchmark, then any evidence."""
        return [entry["statement"]["predicate"] for entry in json.loads(self.record.read_text())["entries"]]
