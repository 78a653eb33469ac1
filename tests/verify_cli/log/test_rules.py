"""Each rule of the whole log: kept, it passes; broken, it gives one finding."""

import json

import pytest
from msgspec.structs import replace

from attest.commitments import commit_to_salt
from attest.predicates.audits import Reproduction, Rerun
from attest.predicates.benchmark import FormRules, Generator, MetricSpec, Policy
from attest.predicates.evaluation import Enforced
from attest.predicates.standing import Retraction
from attest.predicates.statistics import Agreement, Statistics
from tests.forge import hexdigest, results
from tests.verify_cli.log.lying import SALT
from verify_cli.log import audit

LATER = "2026-02-01T09:30:00Z"
ABORTED = {"outcome": "aborted", "failure": "worker", "observed": None}


def breaks(log, words, lie):
    """The log passes, and fails by just this rule after `lie`. It is read on from the state, then whole."""
    log.audit().expect(0)
    lie()
    for report in (log.audit().expect(1).json, log.look("--fresh").expect(1).json):
        [finding] = report["findings"]
        assert words in finding["problem"] and finding["index"] == log.tree.size - 1


def pending(log):
    return {run["submission"] for run in log.audit().expect(0).json["pending"]}


def test_two_evaluations_on_one_form(log, form):
    submission = log.submission(form)
    log.evaluation(submission)
    breaks(log, "a second evaluation", lambda: log.evaluation(submission, results=results(90)))


def test_the_rules_of_a_record_hold_for_every_statement(log, form):
    submission = log.submission(form)
    breaks(log, "the experiment is not", lambda: log.evaluation(submission, experiment=hexdigest("other")))


def test_the_same_statement_twice(log, form):
    log.attempt(form)
    breaks(log, "logged before", lambda: log.rewrite([*log.entries, log.entries[2]]))


@pytest.mark.parametrize("entry", [b"", b"{}", b"\xff", b"[" * 5000])
def test_an_entry_that_is_no_statement(log, form, entry):
    breaks(log, "no signed statement", lambda: log.rewrite([*log.entries, entry]))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"attempt": 1}, "attempt 1 of team-a follows 1"),
        ({"previous": None}, "does not cite the previous"),
        ({"aborted": 1}, "counts 1 aborted attempts; the log has 0"),
        ({"issued_at": "2026-13-01T00:00:00Z"}, "no time"),
        ({"evaluator": "example.org/other"}, "another evaluator"),
    ],
)
def test_a_submission_that_miscounts(log, form, changes, words):
    log.attempt(form)
    breaks(log, words, lambda: log.submission(form, **changes))


def test_an_aborted_attempt_is_free_but_a_failed_or_pending_one_is_not(log):
    form = log.form(log.benchmark(policy=Policy("exact", 4, budget=2)))
    log.evaluation(log.submission(form), **ABORTED)
    log.evaluation(log.submission(form, aborted=1), outcome="failed", failure="exit-status")
    log.submission(form, aborted=1)
    breaks(log, "exceeded the budget", lambda: log.submission(form, aborted=1))


def test_an_aborted_rerun_gives_no_attempt_back(log):
    benchmark = log.benchmark(policy=Policy("exact", 4, budget=1))
    submission = log.submission(log.form(benchmark))
    log.evaluation(submission)
    second = log.form(benchmark, number=2)
    log.evaluation(submission, second, **ABORTED)
    breaks(log, "exceeded the budget", lambda: log.submission(second))


def test_a_budget_holds_in_every_span_of_its_period(log):
    form = log.form(log.benchmark(policy=Policy("exact", 4, budget=2, period_seconds=3600)))
    for time in ("10:00:00", "10:40:00", "11:00:00"):
        log.submission(form, issued_at=f"2026-02-01T{time}Z")
    breaks(log, "2 attempts in 1 h", lambda: log.submission(form, issued_at="2026-02-01T11:39:59Z"))


def test_one_benchmark_for_a_name_and_version(log, form):
    log.benchmark(version="2")
    breaks(log, "tickets@1 is defined a second time", lambda: log.benchmark(visibility="public"))


def test_form_numbers_have_no_gap(log):
    benchmark = log.benchmark()
    log.form(benchmark)
    breaks(log, "form 3 follows 1 form", lambda: log.form(benchmark, number=3))


def test_a_submission_goes_to_the_newest_form(log):
    benchmark = log.benchmark()
    first = log.form(benchmark)
    log.form(benchmark, number=2)
    breaks(log, "not the newest", lambda: log.submission(first))


def test_a_submission_waits_only_if_no_form_serves(log):
    benchmark = log.benchmark()
    log.form(benchmark)
    breaks(log, "though form 1 serves", lambda: log.submission(benchmark))


def test_a_form_serves_up_to_its_cap_counting_those_that_waited(log):
    benchmark = log.benchmark(forms=FormRules(runs=2))
    log.submission(benchmark)
    form = log.form(benchmark)
    log.submission(form)
    log.submission(benchmark)
    breaks(log, "its cap of 2", lambda: log.submission(form))


def test_no_submission_after_a_freeze(log):
    benchmark = log.benchmark()
    submission = log.submission(form := log.form(benchmark))
    log.freeze(benchmark)
    log.evaluation(submission)
    breaks(log, "after submissions had closed", lambda: log.submission(form))


def test_a_freeze_names_the_real_root(log):
    benchmark = log.benchmark()
    breaks(
        log, "a root that the log did not have", lambda: log.freeze(benchmark, log_root=hexdigest("lucky"))
    )


def test_one_freeze(log):
    log.freeze(benchmark := log.benchmark())
    breaks(log, "a second freeze", lambda: log.freeze(benchmark))


def test_the_generator_runs_once(log):
    generator = Generator(hexdigest("generator"), ("python",), commit_to_salt(SALT), None)
    benchmark = log.benchmark(forms=FormRules(generator=generator))
    how = {"origin": "generated", "freeze": log.freeze(benchmark).id}
    log.form(benchmark, **how)
    breaks(log, "a second form", lambda: log.form(benchmark, number=2, **how))


def test_no_submission_to_a_retired_form(log, form):
    log.attempt(form)
    log.retire(form)
    breaks(log, "secret had been published", lambda: log.submission(form))


def test_no_retirement_over_an_open_run_and_no_evaluation_after_it(log, form):
    submission = log.submission(form)
    breaks(log, "1 run never evaluated", lambda: log.retire(form))
    log.evaluation(submission)
    assert "secret had been published" in log.audit().expect(1).json["findings"][1]["problem"]


@pytest.mark.parametrize(
    ("rerun", "direction", "due"), [("latest", "higher", 2), ("best", "higher", 0), ("best", "lower", 1)]
)
def test_a_new_form_runs_just_the_standing_submission(log, rerun, direction, due):
    benchmark = log.benchmark(forms=FormRules(rerun), metrics=(MetricSpec("accuracy", direction),))
    first = log.form(benchmark)
    submissions = [log.submission(first) for _ in range(4)]
    for submission, right in zip(submissions, (90, 60, 70), strict=False):
        log.evaluation(submission, results=results(right))
    log.evaluation(submissions[3], outcome="failed", failure="exit-status")
    rival = log.submission(first, "team-b")
    log.evaluation(rival)
    second = log.form(benchmark, number=2, issued_at=LATER)
    assert pending(log) == {submissions[due].id, rival.id}
    assert {run["since"] for run in log.look().json["pending"]} == {LATER}
    log.evaluation(submissions[due], second)
    breaks(log, "not due", lambda: log.evaluation(submissions[due - 1], second))


def test_all_that_wait_run_on_the_next_form_and_on_no_other(log):
    benchmark = log.benchmark(forms=FormRules("none"))
    waiting = [log.submission(benchmark), log.submission(benchmark)]
    assert log.audit().json["benchmarks"][0]["waiting"] == 2
    form = log.form(benchmark)
    assert pending(log) == {submission.id for submission in waiting}
    log.evaluation(waiting[0], form)
    second = log.form(benchmark, number=2)
    breaks(log, "not due", lambda: log.evaluation(waiting[1], second))


@pytest.mark.parametrize("lie", ["cites an old step", "cites none", "a step cites", "down", "first hidden"])
def test_the_ladder(log, lie):
    form = log.form(log.withholding("ladder"))
    first = log.withheld(log.submission(form), 60, is_step=True)
    log.withheld(log.submission(form), 61, standing=first.id)
    second = log.withheld(log.submission(form), 80, is_step=True)
    log.evaluation(log.submission(form), standing=second.id, **ABORTED)
    submission = log.submission(form, "team-b") if lie == "first hidden" else log.submission(form, aborted=1)
    words, how = {
        "cites an old step": ("standing step", {"standing": first.id}),
        "cites none": ("standing step", {}),
        "a step cites": ("standing step", {"right": 90, "is_step": True, "standing": second.id}),
        "down": ("from 0.8000 to 0.7000", {"right": 70, "is_step": True}),
        "first hidden": ("first score", {}),
    }[lie]
    breaks(log, words, lambda: log.withheld(submission, **how))


def test_only_a_ladder_has_a_standing_score(log, form):
    first, submission = log.attempt(form), log.submission(form)
    breaks(log, "no ladder", lambda: log.evaluation(submission, standing=first.id))


@pytest.fixture
def sealed(log):
    benchmark = log.withholding("sealed")
    form = log.form(benchmark)
    return form, log.withheld(log.submission(form)), log.freeze(benchmark)


def test_a_release_opens_what_was_withheld(log, sealed):
    _, evaluation, freeze = sealed
    breaks(log, "not those that were withheld", lambda: log.release(evaluation, freeze, right=90))


def test_one_release(log, sealed):
    _, evaluation, freeze = sealed
    log.release(evaluation, freeze)
    breaks(log, "a second release", lambda: log.release(evaluation, freeze, issued_at=LATER))


def test_one_retraction(log, form):
    about = log.attempt(form).id
    log.say(Retraction, about=about, reason="wrong labels")
    breaks(log, "a second retraction", lambda: log.say(Retraction, about=about, reason="no reason"))


def statistics(log, form, submissions, agreement=None):
    nothing = dict.fromkeys(("difficulty", "discrimination", "alpha", "dimensionality", "drift"))
    agreement = agreement or Agreement(0, 0, 0, None)
    log.say(Statistics, about=form.id, submissions=submissions, submitters=1, agreement=agreement, **nothing)


@pytest.mark.parametrize("lie", [(1,), (0, Agreement(1, 1, 0, None)), (0, Agreement(0, 0, 1, "1"))])
def test_statistics_count_no_withheld_run(log, sealed, lie):
    breaks(log, "more runs than have public results", lambda: statistics(log, sealed[0], *lie))


def test_nothing_withheld_is_opened(log, sealed):
    breaks(log, "withheld", lambda: log.open(sealed[1], 5))


def test_a_released_run_may_be_opened_and_counted(log, sealed):
    form, evaluation, freeze = sealed
    log.open(evaluation, 5, release=log.release(evaluation, freeze).id)
    statistics(log, form, 1, Agreement(1, 1, 0, None))
    [summary] = log.audit().expect(0).json["benchmarks"]
    assert (summary["withheld"], summary["released"], summary["opened_items"]) == (1, 1, 5)


def test_opened_items_are_those_that_the_challenge_selects(log, form):
    evaluation = log.attempt(form)
    breaks(log, "challenge selects", lambda: log.open(evaluation, 3, positions=(0, 1, 2)))


@pytest.mark.parametrize(("spent", "words"), [(15, "counts 15 opened items"), (29, "more items were opened")])
def test_the_cap_on_opened_items_spans_a_forms_evaluations(log, form, spent, words):
    first, second = log.attempt(form), log.attempt(form)
    log.open(first, 15)
    log.open(first, 10, number=2, spent=15)  # the same ones again
    breaks(log, words, lambda: log.open(second, 15, "another", spent=spent))


def test_openings_are_numbered(log, form):
    log.open(evaluation := log.attempt(form), 5)
    breaks(log, "opening 1 follows 1 opening", lambda: log.open(evaluation, 5, issued_at=LATER))


def test_an_evaluation_counts_the_items_opened_before_it(log, form):
    log.open(log.attempt(form), 5)
    log.evaluation(log.submission(form), opened=5)
    submission = log.submission(form)
    breaks(log, "counts 0 opened items; the log has 5", lambda: log.evaluation(submission))


def test_an_auditor_counts_its_earlier_objections_unless_it_withdrew_them(log):
    def rerun(finding, unresolved, right):
        usual = dict.fromkeys(("demand", "spot_check", "runtime", "hardware"))
        usual |= {"about": hexdigest("record"), "audited": "example.org/other", "experiment": hexdigest("x")}
        usual |= {"conditions": Enforced("landlock", "7", "none", ()), "unresolved": unresolved}
        again = Rerun("reproduced", None, replace(results(right), transcript=None), regenerated=False)
        return log.say(Reproduction, finding=finding, rerun=again, **usual)

    log.say(Retraction, about=rerun("disagrees", 0, 60).id, reason="wrong folder")
    rerun("disagrees", 0, 70)
    rerun("agrees", 1, 80)
    breaks(log, "1 earlier objection", lambda: rerun("agrees", 0, 80))


def test_what_a_newer_statement_might_explain_is_no_accusation(log, form):
    newer = log.submission(form, edit=lambda raw: raw.update(predicateType="urn:evalrecord:submission:v2"))
    log.evaluation(newer)
    report = log.audit().expect(3).json
    assert (report["breaches"], report["doubts"]) == (0, 2)
    log.rewrite([*log.entries, b"junk"])
    assert "entry 4" in log.audit().expect(1).json["reason"]


def test_every_finding_is_counted_and_remembered(log, form):
    for number in range(120):
        log.submission(form, f"team-{number}", attempt=2)
    log.audit().expect(1)
    report = log.look().expect(1).json
    assert (report["read"], report["breaches"], len(report["findings"])) == (0, 120, 100)


def test_a_breach_stands_though_a_later_tile_is_missing(log, form, monkeypatch):
    monkeypatch.setattr(audit, "BUNDLES_PER_BATCH", 1)
    log.submission(form, attempt=2)
    log.rewrite(log.entries + [b""] * 260)
    (log.publish() / "tile/entries/001.p/7").unlink()
    assert "entry 2: attempt 2" in log.look("--jobs", "1").expect(1).json["reason"]


def test_any_signed_nonsense_in_any_field_gives_a_verdict(log, tmp_path):
    """Citations go to a statement of each other kind, and numbers to their extremes."""
    benchmark = log.withholding("ladder")
    form = log.form(benchmark)
    evaluation = log.withheld(log.submission(form), is_step=True)
    log.open(evaluation, 5, release=log.release(evaluation, log.freeze(benchmark)).id)
    statistics(log, form, 1)
    log.retire(form)
    log.say(Retraction, about=evaluation.id, reason="wrong labels")
    log.audit().expect(0)
    honest = [statement for _, statement, _ in log.logged.values()]
    for statement in honest:
        for name, value in statement.raw["predicate"].items():
            others = [None, 0, 2**53 - 1]
            if value is None or (isinstance(value, str) and len(value) == 64):
                others += [each.id for each in honest]

            for other in others:

                def edit(raw, statement=statement, change={name: other}):  # noqa: B006
                    raw.update(json.loads(statement.payload))
                    raw["predicate"].update(change)
                    if "about" in change:
                        raw["subject"][0]["digest"]["sha256"] = change["about"]

                log.benchmark(edit=edit)
    report = log.audit("--jobs", "1").json
    assert report["checked"] == log.tree.size > 300 and report["doubts"] > 100
