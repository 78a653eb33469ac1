"""Later statements about an evaluation, its form or its benchmark (steps 6 to 9)."""

from msgspec.structs import replace

from attest.predicates.evaluation import Findings
from attest.predicates.instrument import ErrorRate, GraderAudit, Prompts
from attest.predicates.rounds import Release, Retirement
from attest.predicates.statistics import Agreement, Histogram, Statistics
from corpus.generator.kit import (
    ABSENT,
    FINDINGS,
    LADDER,
    OTHER_DIGEST,
    SALT,
    STEP,
    Evaluator,
    changed,
    headline,
    no_score,
    rejected,
    released,
    retracted,
    setting,
    undecided,
    verified,
)
from corpus.generator.stories import generating
from tests.forge import results


def retirement(generator_salt, **benchmark):
    evaluator = Evaluator()
    form = evaluator.form(evaluator.benchmark(**benchmark))
    return evaluator.record(
        evaluator.say(Retirement, about=form.id, salt=SALT, generator_salt=generator_salt)
    )


def cases():
    yield from _releases()
    yield from _closings()
    yield from _retractions()
    yield from _instrument()


def _releases():
    failure = Findings("time-limit", None, None)
    yield verified("released", "The score is the release's.", released())
    yield verified("released step", "Its headline is the step's.", released(policy=LADDER, results=STEP))
    yield no_score("released failure", "Still no score.", released(failure, outcome="failed"))
    yield rejected(
        "release of other findings",
        "Not those committed to.",
        released(release={"findings": replace(FINDINGS, results=results(90))}),
    )
    yield rejected(
        "release scores a failure", "Only a reproduced run has results.", released(outcome="failed")
    )
    yield rejected("release without results", "A reproduced run has them.", released(failure))
    yield rejected(
        "release inflated",
        "Its results obey every rule.",
        released(replace(FINDINGS, results=headline("0.9000"))),
    )
    yield rejected(
        "release belies step",
        "Another headline.",
        released(policy=LADDER, results=replace(STEP, metrics=results(90).metrics)),
    )

    evaluator = Evaluator()
    first = evaluator.withhold()
    other = evaluator.benchmark(name="other")
    freeze = evaluator.freeze(other)
    release = evaluator.say(Release, about=first.id, freeze=freeze.id, salt=SALT, findings=FINDINGS)
    yield rejected("release under a foreign freeze", "Another benchmark's.", evaluator.record(release))


def _closings():
    evaluator = Evaluator()
    benchmark = evaluator.benchmark()
    yield rejected(
        "freeze of another size",
        "`log_size` is its own index.",
        evaluator.record(evaluator.freeze(benchmark, log_size=2)),
    )
    for name, about, close in (
        ("submitted when frozen", "The freeze precedes the submission.", lambda e, b, _: e.freeze(b)),
        (
            "run when retired",
            "The form's secret was public.",
            lambda e, _, f: e.say(Retirement, about=f.id, salt=SALT, generator_salt=None),
        ),
    ):
        evaluator = Evaluator()
        benchmark = evaluator.benchmark()
        form = evaluator.form(benchmark)
        closing = close(evaluator, benchmark, form)
        yield rejected(
            name, about, evaluator.record(evaluator.evaluation(evaluator.submission(form)), closing)
        )
    yield no_score("generator salt", "It opens the commitment.", retirement(SALT, forms=generating()))
    yield rejected("other generator salt", "It does not.", retirement(OTHER_DIGEST, forms=generating()))
    yield rejected("salt of no generator", "There is no commitment.", retirement(SALT))


def _retractions():
    yield rejected("retracted", "The evaluator withdrew it.", retracted())
    yield verified(
        "retraction stripped", "Offline, nobody can tell.", changed(retracted(), "entries.4", ABSENT)
    )
    evaluator = Evaluator()
    yield no_score(
        "of a retraction",
        "The record of the retraction itself.",
        evaluator.record(evaluator.retract(evaluator.run())),
    )
    first = evaluator.evaluation(evaluator.submission(evaluator.its_form, "team-b"))
    foreign = evaluator.retract(evaluator.evaluation(evaluator.submission(evaluator.its_form, "team-c")))
    yield rejected("evidence about another", "What it rests on is missing.", evaluator.record(first, foreign))


def _instrument():
    evaluator = Evaluator()
    first = evaluator.run()
    about, rate = evaluator.its_form.id, ErrorRate(0, 20, "0.0000", "0.0000", "0.1611", "wilson")
    audit = evaluator.say(
        GraderAudit, about=about, false_accepts=rate, false_rejects=rate, prompts=Prompts(0, 0, 9, 40, 90)
    )
    statistics = {
        "about": about,
        "submissions": 1,
        "submitters": 1,
        "difficulty": Histogram("0", "1", (20, 80), 0, "0.80"),
        "agreement": Agreement(1, 1, 0, None),
    } | dict.fromkeys(("discrimination", "alpha", "dimensionality", "drift"))
    later = audit, evaluator.say(Statistics, **statistics), evaluator.freeze(evaluator.its_benchmark)
    retired = evaluator.say(Retirement, about=about, salt=SALT, generator_salt=None)
    yield verified(
        "much evidence",
        "An audit, statistics, a freeze and a retirement.",
        evaluator.record(first, retired, *later),
    )
    malformed = evaluator.say(Statistics, edit=setting("predicate.alpha", 1), **statistics)
    yield undecided(
        "malformed evidence",
        "A known kind is decoded wherever it stands.",
        evaluator.record(first, malformed),
    )
