"""What the cases are made with: an evaluator that signs anything, and edits to its files."""

import json
from functools import cache, partial, reduce
from operator import getitem
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from attest.commitments import commit_to_findings
from attest.encoding import digest, pretty
from attest.predicates.benchmark import Policy
from attest.predicates.evaluation import Findings, Results
from attest.predicates.rounds import Freeze, Release
from attest.predicates.standing import Retraction
from tests.forge import ITEMS, NOW, Forge, hexdigest, results

ORIGIN = "test-keys.invalid"
SALT, OTHER_DIGEST = hexdigest("salt"), hexdigest("something else")
SEALED, LADDER = Policy("sealed", 4), Policy("ladder", 4)
FINDINGS = Findings(None, results(), None)
STEP = Results(ITEMS, None, results().metrics, (), None)
ABSENT = object()
fields_of = cache(msgspec.structs.fields)


def compact(document):
    return json.dumps(msgspec.to_builtins(document), separators=(",", ":")).encode() + b"\n"


def setting(path, value):
    """An edit that gives a value to a dotted path, such as "entries.0.index", or removes it."""
    *parents, last = (int(step) if step.isdigit() else step for step in path.split("."))

    def edit(document):
        if value is ABSENT:
            del reduce(getitem, parents, document)[last]
        else:
            reduce(getitem, parents, document)[last] = value

    return edit


def changed(data, path, value):
    """A file with one value changed, and nothing signed again."""
    document = json.loads(data)
    setting(path, value)(document)
    return compact(document)


def swapped(data, old, new):
    assert old in data, old
    return data.replace(old, new, 1)


def lean(value):
    """As JSON, without the fields that hold their default."""
    if isinstance(value, msgspec.Struct):
        given = ((field, getattr(value, field.name)) for field in fields_of(type(value)))
        return {field.encode_name: lean(item) for field, item in given if item != field.default}
    return [lean(item) for item in value] if isinstance(value, tuple) else value


class Evaluator(Forge):
    """Its records leave out what is optional, to keep the corpus small."""

    def __init__(self, name=ORIGIN, seed=""):
        super().__init__(name, seed)
        self._trust = super().trust

    @property
    def trust(self):
        """The keys that it began with, whichever it signs with later."""
        return self._trust

    def say(self, kind, *, edit=None, subjects_of=None, **fields):
        def write(raw):
            raw["predicate"] = lean(kind(evaluator=self.name, issued_at=NOW, **fields))
            if "definition" in fields:
                raw["subject"][0]["digest"]["sha256"] = digest(raw["predicate"]["definition"])
            if edit:
                edit(raw)

        return super().say(kind, edit=write, subjects_of=subjects_of, **fields)

    def evaluation(self, of, on=None, **changes):
        return super().evaluation(of, on, **{"observed": None, "runtime": None, "hardware": None} | changes)

    def record_of(self, *statements):
        return changed(super().record_of(*statements), "issuer", ABSENT)

    def run(self, benchmark=None, form=None, submission=None, **evaluation):
        """Log the four statements of one run, each with these changes. Gives the evaluation."""
        self.its_benchmark = self.benchmark(**benchmark or {})
        self.its_form = self.form(self.its_benchmark, **form or {})
        self.its_submission = self.submission(self.its_form, **submission or {})
        return self.evaluation(self.its_submission, **evaluation)

    def withhold(self, policy=SEALED, findings=FINDINGS, **evaluation):
        withheld = commit_to_findings(bytes.fromhex(SALT), lean(findings))
        return self.run({"policy": policy}, **{"results": None, "withheld": withheld} | evaluation)

    def freeze(self, benchmark, **changes):
        usual = {"about": benchmark.id, "log_size": self.tree.size, "log_root": self.tree.root().hex()}
        return self.say(Freeze, **usual | changes)

    def retract(self, evaluation):
        return self.say(Retraction, about=evaluation.id, reason="the labels had leaked")


def run(benchmark=None, form=None, submission=None, **evaluation):
    """The record of one run in a log of its own."""
    evaluator = Evaluator()
    return evaluator.record(evaluator.run(benchmark, form, submission, **evaluation))


def definition(**changes):
    """The smallest record there is: of a benchmark alone. If it is sound, its verdict is `no-score`."""
    evaluator = Evaluator()
    return evaluator.record(evaluator.benchmark(**changes))


def withheld(policy=SEALED, **evaluation):
    evaluator = Evaluator()
    return evaluator.record(evaluator.withhold(policy, **evaluation))


def released(findings=FINDINGS, policy=SEALED, release=None, **evaluation):
    evaluator = Evaluator()
    first = evaluator.withhold(policy, findings, **evaluation)
    freeze = evaluator.freeze(evaluator.its_benchmark)
    fields = {"about": first.id, "freeze": freeze.id, "salt": SALT, "findings": findings} | (release or {})
    return evaluator.record(first, freeze, evaluator.say(Release, **fields))


def retracted():
    evaluator = Evaluator()
    first = evaluator.run()
    return evaluator.record(first, evaluator.retract(first))


def headline(value, name="accuracy", **changes):
    """The usual results, with another first metric."""
    return replace(results(), metrics=(replace(results().metrics[0], name=name, value=value),), **changes)


TRUST = pretty(Evaluator().trust.file)
GOOD, SMALL = run(), definition()


class Case(NamedTuple):
    verdict: str
    name: str
    about: str
    data: bytes
    trust: bytes | None
    score: str | None
    options: dict


def _case(verdict, name, about, data, *, trust=TRUST, score=None, **options):
    return Case(verdict, name, about, data, trust, score, options)


verified = partial(_case, "verified", score="0.8000")
no_score, rejected = partial(_case, "no-score"), partial(_case, "rejected")
unreadable, undecided = partial(_case, "unreadable"), partial(_case, "undecided")
