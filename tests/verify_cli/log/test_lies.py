"""A log that lies about its own history, and what the auditor keeps as evidence."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from attest.encoding import pretty
from attest.envelope import log_entry
from attest.predicates.benchmark import Policy
from attest.predicates.standing import KeyChange, Retraction
from attest.trust import ListedKey, Until
from ledger.encoding import b64decode, b64encode
from ledger.merkle import check_consistency
from ledger.policy import open_checkpoint
from tests.forge import Forge, signer
from tests.ledger.support import flipped, witness_signer
from tests.world import verify


def evidence(log, report):
    """Both checkpoints, each of which must bear the log's signature."""
    [folder] = map(Path, report["evidence"])
    assert str(folder) in report["reason"]
    notes = [(folder / f"{name}.checkpoint").read_text() for name in ("earlier", "offered")]
    return [open_checkpoint(note, log.trust.policy).checkpoint for note in notes]


def test_a_score_rewritten_and_signed_anew_is_a_fork(log, form):
    submission = log.submission(form)
    liar = log.branch()
    log.evaluation(submission, outcome="failed", failure="exit-status")
    log.audit().expect(0)
    liar.evaluation(submission)
    liar.attempt(form)

    report = liar.audit().expect(1).json
    assert "forked" in report["reason"]
    earlier, offered = evidence(log, report)
    # A stranger can see from the saved files alone that the longer log begins with another tree.
    other_root, *proof = map(b64decode, Path(report["evidence"][0], "proof").read_text().split())
    check_consistency(earlier.size, other_root, offered.size, offered.root, proof)
    assert other_root != earlier.root

    liar.look("--fresh").expect(1)
    assert log.audit().expect(0).json["evidence"] == report["evidence"]


def test_a_score_rewritten_without_the_statement_key_fails_its_signature(log, form):
    _, statement, signature = log.logged[log.attempt(form).id]
    log.rewrite([*log.entries[:-1], log_entry(statement.payload.replace(b"0.8000", b"0.9000"), signature)])
    assert "does not match its signature" in log.audit().expect(1).json["reason"]


def test_a_dropped_entry_is_a_fork(log, form):
    log.attempt(form)
    log.audit().expect(0)
    log.rewrite(log.entries[:-1])
    log.attempt(form, "team-b")
    assert [each.size for each in evidence(log, log.audit().expect(1).json)] == [4, 5]


def test_a_dropped_submission_shows_even_to_a_first_audit(log, form):
    log.attempt(form)
    log.rewrite([*log.entries[:2], log.entries[3]])
    assert "the submission that the evaluation cites is missing" in log.audit().expect(1).json["reason"]


def test_a_split_view_is_caught_where_the_two_views_meet(log, form):
    other = log.branch()
    log.attempt(form, right=80)
    other.attempt(form, right=90)
    log.audit().expect(0)
    earlier, offered = evidence(log, other.audit().expect(1).json)
    assert earlier.size == offered.size and earlier.root != offered.root


def test_a_rollback(log, form):
    before = log.branch()
    log.attempt(form)
    log.audit().expect(0)
    report = before.audit().expect(1).json
    assert "rolled back" in report["reason"]
    assert [each.size for each in evidence(log, report)] == [4, 2]


def test_a_log_that_broke_a_rule_cannot_rewrite_that_part(log, form):
    mended = log.branch()
    log.submission(form, attempt=2)
    log.audit().expect(1)
    mended.attempt(form)
    assert "forked" in mended.audit().expect(1).json["reason"]


def test_each_altered_tile_is_rejected_and_each_missing_one_undecided(log, form):
    for _ in range(130):
        log.attempt(form)
    tiles = [path for path in (log.publish() / "tile").rglob("*") if path.is_file()]
    assert len(tiles) == 5
    for path in tiles:
        honest = path.read_bytes()
        for altered in (flipped(honest, -1), honest[:-1], honest + b"\0"):
            path.write_bytes(altered)
            assert "a tile was altered" in log.look("--fresh").expect(1).json["reason"]
        path.unlink()
        assert "does not serve" in log.look("--fresh").expect(3).json["reason"]
        path.write_bytes(honest)
    log.look().expect(0)


def test_a_hidden_attempt_leaves_a_gap(log, form):
    log.attempt(form)
    seen = list(log.entries)
    log.attempt(form, right=40)
    log.rewrite(seen)
    log.attempt(form, right=90)
    assert "attempt 3 of team-a follows 1 logged attempt" in log.audit().expect(1).json["reason"]


def test_a_hidden_result_stays_pending_and_can_be_given_a_deadline(log, form):
    hidden = log.submission(form, issued_at="2020-01-01T00:00:00Z")
    log.attempt(form)
    [pending] = log.audit().expect(0).json["pending"]
    assert (pending["submission"], pending["since"]) == (hidden.id, "2020-01-01T00:00:00Z")
    assert pending["age_seconds"] > 5 * 365 * 86_400
    assert "has lacked its evaluation since 2020" in log.look("--max-pending", "24").expect(1).json["reason"]
    log.look("--max-pending", "1e7").expect(0)
    log.evaluation(hidden)
    assert log.audit("--max-pending", "0").expect(0).json["pending"] == []


def test_a_date_in_the_future_does_not_escape_the_deadline(log, form):
    log.submission(form, issued_at="9999-01-01T00:00:00Z")
    log.audit("--max-pending", "24").expect(1)


def test_an_exceeded_budget(log):
    form = log.form(log.benchmark(policy=Policy("exact", 4, budget=2)))
    for submitter in ("team-a", "team-b", "team-a"):
        log.attempt(form, submitter)
    log.audit().expect(0)
    log.attempt(form)
    assert "team-a exceeded the budget of 2 attempts" in log.audit().expect(1).json["reason"]


def test_one_witness_counted_twice(log, form, tmp_path):
    a, b = witness_signer("a"), witness_signer("b")
    policy = tmp_path / "policy"
    policy.write_text(f"witness a {a.verifier}\nwitness b {b.verifier}\ngroup both 2 a b\nquorum both\n")
    log.publish([a, a])
    assert "1 of the policy's 2 witnesses" in log.look("--policy", policy).expect(1).json["reason"]
    log.publish([a, b])
    assert log.look("--policy", policy).expect(0).json["witnesses"] == ["a", "b"]

    policy.write_text(policy.read_text().replace(str(b.verifier), str(a.verifier._replace(name="alias"))))
    assert "listed twice" in log.look("--policy", policy).expect(2).err


def test_a_checkpoint_or_statement_under_other_keys(log, form):
    stranger = Forge(seed="other")
    honest, log.log_key = log.log_key, stranger.log_key
    assert "no known key" in log.audit().expect(1).json["reason"]
    log.log_key, log.statement_key = honest, stranger.statement_key
    log.submission(form)
    assert "not in the trust file" in log.audit().expect(1).json["reason"]


def rotate(log):
    """Announce and take up a new statement key. Returns the trust file that retires the old one."""
    old, new = log.trust.file, signer(log.name, "next")
    log.say(KeyChange, statement_key=str(new.verifier), log_key=None, stolen=False)
    retired = replace(old.keys[0], until=Until(log.tree.size, b64encode(log.tree.root())))
    log.statement_key = new
    return pretty(replace(old, keys=(retired, ListedKey(str(new.verifier), None), old.keys[1])))


def test_a_new_key_is_undecided_until_trusted_and_the_old_one_then_signs_nothing(log, form):
    old_key, trust = log.statement_key, rotate(log)
    log.attempt(form)
    assert "your trust file lacks" in log.audit().expect(3).json["reason"]
    log.trust_path.write_bytes(trust)
    log.look().expect(0)
    log.statement_key = old_key
    log.submission(form)
    assert "had been retired" in log.audit().expect(1).json["reason"]


def test_an_intruders_entries_pass_only_once_a_trusted_key_announces_the_theft(log, form):
    record = log.folder.with_name("record.json")
    record.write_bytes(log.record(honest := log.attempt(form)))
    stolen_key, trust = log.statement_key, rotate(log)
    log.trust_path.write_bytes(trust)
    new_key, log.statement_key = log.statement_key, stolen_key
    theft = {"statement_key": str(new_key.verifier), "log_key": None, "stolen": True}
    log.submission(form, "intruder", attempt=7)
    log.say(Retraction, about=honest.id, reason="spite")
    log.say(KeyChange, **theft)
    assert "3 entries in all" in log.audit().expect(1).json["reason"]

    log.statement_key = new_key
    log.say(KeyChange, issued_at="2026-02-01T00:00:00Z", **theft)
    report = log.audit().expect(0).json
    assert (
        report["disowned"] == [{"first": 5, "last": 7, "entries": 3}] and "except for 3" in report["reason"]
    )
    assert (report["benchmarks"][0]["submissions"], report["benchmarks"][0]["retracted"]) == (2, 0)
    verify(record, "--trust", log.trust_path, "--online", log.folder).expect(0)
    log.say(Retraction, about=honest.id, reason="wrong labels")
    log.audit().expect(0)
    verify(record, "--trust", log.trust_path, "--online", log.folder).expect(1)


def test_a_thiefs_branch_misses_the_point_at_which_the_key_was_retired(log, form):
    thief = log.branch()
    log.trust_path.write_bytes(rotate(log))
    thief.submission(form)
    assert "not those at which the trust file retires a key" in thief.audit().expect(1).json["reason"]


@pytest.mark.parametrize(("attempt", "code"), [(1, 3), (2, 1)])
def test_a_strangers_own_keys_can_expose_it_but_never_confirm_it(
    log, form, attempt, code, tmp_path, monkeypatch
):
    monkeypatch.setenv("EVALRECORD_CONFIG", str(tmp_path / "config"))
    log.submission(form, attempt=attempt)
    verify("log", log.publish()).expect(code)
    assert not (tmp_path / "config").exists()
