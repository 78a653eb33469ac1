"""Decoding a statement (step 5)."""

from attest.predicates.standing import KeyChange
from attest.predicates.submission import Model, Weights
from corpus.generator.kit import (
    ABSENT,
    OTHER_DIGEST,
    Evaluator,
    changed,
    definition,
    no_score,
    rejected,
    run,
    setting,
    undecided,
    verified,
)


def saying(path, value):
    return definition(edit=setting(path, value))


def cases():
    yield from _kinds()
    yield from _fields()
    yield from _subjects()


def _kinds():
    for name, path, value in (
        ("foreign predicate type", "predicateType", "https://slsa.dev/provenance/v1"),
        ("newer predicate type", "predicateType", "urn:evalrecord:evaluation:v2"),
        ("other statement type", "_type", "https://in-toto.io/Statement/v0.1"),
    ):
        yield undecided(
            name, "A signed score, in a statement of another type.", run(edit=setting(path, value))
        )
    yield undecided(
        "inherited kind",
        "No kind, though every JavaScript object has it.",
        saying("predicateType", "urn:evalrecord:constructor:v1"),
    )
    evaluator = Evaluator()
    first = evaluator.benchmark()
    later = evaluator.freeze(first, edit=setting("predicateType", "urn:evalrecord:future:v1"))
    record = evaluator.record(first, later)
    yield no_score("unknown later kind", "It is passed over.", record)
    yield rejected(
        "unknown later kind altered",
        "But it is authenticated first.",
        changed(record, "entries.1.statement.x", 1),
    )
    unknown_first = changed(evaluator.record_of(later, first), "entries.1.statement.x", 1)
    yield undecided(
        "entry by entry", "Entry 0 is decoded before entry 1, which is altered, is checked.", unknown_first
    )


def _fields():
    yield verified("unknown field", "Signed, and ignored.", run(edit=setting("predicate.energy_joules", 12)))

    def critical(path):
        return definition(edit=lambda raw: raw["predicate"].update(critical=[path], audited=False))

    yield no_score("known critical field", "A dotted path.", critical("definition.policy.budget"))
    yield undecided("unknown critical field", "It may not be ignored.", critical("audited"))
    yield undecided(
        "critical inherited name", "No field, though JavaScript objects have it.", critical("toString")
    )
    yield undecided(
        "critical in an array", "Paths go through objects only.", critical("definition.metrics.0")
    )
    yield undecided(
        "critical under null", "Paths go through objects only.", critical("definition.blueprint.domains")
    )
    for name, path, value in (
        ("number as text", "definition.conditions.runs", "2"),
        ("boolean as number", "definition.conditions.runs", True),
        ("out of range", "definition.policy.decimals", 31),
        ("unknown choice", "definition.policy.disclosure", "noisy"),
        ("nullable but absent", "definition.blueprint", ABSENT),
        ("null for a default", "critical", None),
        ("no metrics", "definition.metrics", []),
        ("decimal with exponent", "definition.conditions.tolerance", "1e-3"),
        ("decimal with newline", "definition.conditions.tolerance", "0\n"),
        ("decimal too long", "definition.conditions.tolerance", "0." + "1" * 63),
        ("uppercase digest", "definition.grader.digest", OTHER_DIGEST.upper()),
        ("time with offset", "issued_at", "2026-01-31T09:30:00+00:00"),
    ):
        yield undecided(name, f"`{path}` is not of its type.", saying(f"predicate.{path}", value))
    yield rejected(
        "other evaluator",
        "It names another than the log's origin.",
        saying("predicate.evaluator", "example.org"),
    )


def _subjects():
    yield rejected(
        "wrong subject", "Not the definition's digest.", saying("subject.0.digest.sha256", OTHER_DIGEST)
    )
    yield rejected("subject with more", "The subject is exactly as specified.", saying("subject.0.uri", "x"))
    yield rejected("no subject", "The subject is required.", saying("subject", ABSENT))
    weights = {"model": Model("centroids", weights=Weights(OTHER_DIGEST, 1, 1024))}
    yield verified("weights", "They are a second subject.", run(submission=weights))
    yield rejected(
        "weights left out",
        "The evaluation's subject is its submission's.",
        run(submission=weights, edit=setting("subject.1", ABSENT)),
    )
    evaluator = Evaluator()
    announced = str(Evaluator(seed="next").statement_key.verifier)
    change = evaluator.say(KeyChange, statement_key=announced, log_key=None, stolen=False)
    yield no_score("key change", "An announcement.", evaluator.record(change))
    evaluator.statement_key = Evaluator(seed="next").statement_key
    yield rejected(
        "announced key",
        "An announcement confers nothing.",
        evaluator.record_of(change, evaluator.freeze(change)),
    )
