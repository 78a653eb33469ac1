"""How statements rest on each other (steps 6 and 7), and the reader's demands (step 8)."""

import json

from attest.commitments import commit_to_salt
from attest.predicates.benchmark import FormRules, Generator
from corpus.generator.kit import (
    GOOD,
    OTHER_DIGEST,
    SALT,
    SMALL,
    Evaluator,
    no_score,
    rejected,
    run,
    setting,
    verified,
)


def generating(beacon=None):
    return FormRules(
        generator=Generator(OTHER_DIGEST, ("make",), commit_to_salt(bytes.fromhex(SALT)), beacon)
    )


def forward_dated(rules=None, *, late=False, **form):
    """Submit, freeze, and only then log the form."""
    evaluator = Evaluator()
    benchmark = evaluator.benchmark(forms=rules or FormRules())
    submission = None if late else evaluator.submission(benchmark)
    freeze = evaluator.freeze(benchmark)
    submission = submission or evaluator.submission(benchmark)
    evaluation = evaluator.evaluation(submission, evaluator.form(benchmark, freeze=freeze.id, **form))
    # Step 7 checks the freezes of a first entry again, so the late one is put second, for step 6 to catch.
    return evaluator.record(evaluator.retract(evaluation) if late else evaluation)


def later_form(rules=None, *, frozen=True, freeze_of=None, **fields):
    """The record of a form alone."""
    evaluator = Evaluator()
    benchmark = evaluator.benchmark(forms=rules or FormRules())
    freeze = evaluator.freeze(evaluator.benchmark(name=freeze_of) if freeze_of else benchmark)
    return evaluator.record(evaluator.form(benchmark, freeze=freeze.id if frozen else None, **fields))


def rerun(rule, own, on):
    evaluator = Evaluator()
    benchmark = evaluator.benchmark(forms=FormRules(rule))
    forms = {number: evaluator.form(benchmark, number=number) for number in (1, 2)}
    return evaluator.record(evaluator.evaluation(evaluator.submission(forms[own]), forms[on]))


def cases():
    yield from _citations()
    yield from _forms()
    yield from _choice_of_form()
    yield from _demands()


def _citations():
    evaluator = Evaluator()
    first = evaluator.run()
    benchmark, form, submission = evaluator.its_benchmark, evaluator.its_form, evaluator.its_submission
    other, freeze = evaluator.submission(form, "team-b"), evaluator.freeze(benchmark)
    for name, about, statements in (
        ("evaluation alone", "What it rests on is missing.", (first,)),
        ("spliced", "Another honest submission, in place of its own.", (first, other, form, benchmark)),
        ("out of order", "The foundation is breadth first.", (first, form, submission, benchmark)),
        ("statement twice", "Each occurs once.", (benchmark, freeze, freeze)),
        ("stray statement", "After the foundation comes only evidence.", (benchmark, form)),
    ):
        yield rejected(name, about, evaluator.record_of(*statements))
    yield no_score("of a submission", "Any statement can have a record.", evaluator.record(submission))
    wrong_kind = evaluator.freeze(form)
    yield rejected("wrong kind", "A freeze about a form.", evaluator.record_of(wrong_kind, form, benchmark))

    evaluator = Evaluator()
    form = evaluator.form(Evaluator().benchmark())
    yield rejected(
        "cites the future",
        "A form logged before its benchmark.",
        evaluator.record_of(form, evaluator.benchmark()),
    )
    yield rejected("wrong experiment", "It does not recompute.", run(experiment=OTHER_DIGEST))
    unknown = {"edit": setting("predicate.model.licence", "MIT")}
    yield verified("experiment with unknown fields", "Objects go in as signed.", run(submission=unknown))


def _forms():
    yield verified("collected form", "Logged after the freeze.", forward_dated(origin="collected"))
    yield verified(
        "generated form",
        "With the beacon that was announced.",
        forward_dated(generating("drand"), origin="generated", beacon="ab"),
    )
    yield rejected(
        "submitted after the freeze",
        "For a forward-dated form.",
        forward_dated(origin="collected", late=True),
    )
    for name, about, record in (
        (
            "collected without freeze",
            "A forward-dated form follows one.",
            later_form(origin="collected", frozen=False),
        ),
        ("fixed with freeze", "No other form does.", later_form()),
        (
            "freeze of another benchmark",
            "It must be its own.",
            later_form(origin="collected", freeze_of="other"),
        ),
        ("no generator", "The benchmark fixed none.", later_form(origin="generated")),
        ("beacon missing", "The generator names one.", later_form(generating("drand"), origin="generated")),
        (
            "beacon unannounced",
            "The generator names none.",
            later_form(generating(), origin="generated", beacon="ab"),
        ),
    ):
        yield rejected(name, about, record)


def _choice_of_form():
    yield verified("rerun", "On a form of a higher number.", rerun("latest", own=1, on=2))
    yield rejected("rerun forbidden", "`rerun` is `none`.", rerun("none", own=1, on=2))
    yield rejected("rerun on an earlier form", "Of a lower number.", rerun("latest", own=2, on=1))
    evaluator = Evaluator()
    benchmark, other = evaluator.benchmark(), evaluator.benchmark(name="other")
    form = evaluator.form(benchmark)
    waiting = evaluator.submission(benchmark)
    yield rejected(
        "waited for a logged form",
        "It names none, so the form comes later.",
        evaluator.record(evaluator.evaluation(waiting, form)),
    )
    foreign = evaluator.form(other)
    yield rejected(
        "run on a foreign form",
        "Of another benchmark.",
        evaluator.record(evaluator.evaluation(waiting, foreign)),
    )
    yield rejected(
        "submitted to a foreign form",
        "Of another benchmark.",
        evaluator.record(evaluator.submission(benchmark, form=foreign.id)),
    )


def _demands():
    commit = json.loads(GOOD)["entries"][1]["statement"]["predicate"]["source"]["commit"]
    yield verified("commit", "The start of it, in either case.", GOOD, commit=commit[:12].upper())
    yield rejected("other commit", "A true record, of other code.", GOOD, commit=commit[1:13])
    yield verified("benchmark", "By name.", GOOD, benchmark="tickets")
    yield verified("benchmark and version", "As NAME@VERSION.", GOOD, benchmark="tickets@1")
    yield rejected("other version", "A true record, of another test.", GOOD, benchmark="tickets@2")
    named = run({"name": "tickets@1", "version": "easy"})
    yield rejected(
        "name for a version", "With an @, the demand is of NAME@VERSION.", named, benchmark="tickets@1"
    )
    yield rejected("demand of no evaluation", "Only an evaluation can meet one.", SMALL, benchmark="tickets")
