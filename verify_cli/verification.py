"""From a record's bytes to a verdict, in the order of docs/record-format.md. No I/O happens here."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal

import msgspec

from attest.errors import AttestError, Rejected, Undecided, Unreadable
from attest.predicates.audits import Reproduction
from attest.predicates.evaluation import Results
from attest.predicates.standing import Retraction
from attest.record import UnverifiedRecord, read_record
from attest.trust import Trust
from ledger.checkpoint import peek_unverified
from ledger.errors import LedgerError
from ledger.policy import Policy, VerifiedCheckpoint, open_checkpoint
from verify_cli.authenticate import Authentic, authenticate
from verify_cli.case import Case, build_case, retraction_in
from verify_cli.report import Basis, Corroboration, Sequel, TrustLine, trust_report, unconfirmed

Verdict = Literal["verified", "rejected", "unreadable", "undecided", "no-score"]
EXIT_CODES: dict[Verdict, int] = {
    "verified": 0,
    "rejected": 1,
    "unreadable": 2,
    "undecided": 3,
    "no-score": 4,
}

_BEFORE_JSON = b"\0\t\r\n \xef\xbb\xbf\xfe\xff"  # white space and byte-order marks, in any encoding

ReadSequel = Callable[[Authentic, Case | None], Sequel]
_Weigh = Callable[[Trust, Case], Corroboration]


class Expectations(msgspec.Struct, frozen=True, kw_only=True):
    """What the reader demands of a record, beyond its being authentic."""

    commit: str | None = None  # a full id, or its start
    benchmark: str | None = None  # NAME or NAME@VERSION
    require: tuple[str, ...] = ()  # lines of the trust report that must be checked or corroborated
    policy: Policy | None = None  # the reader's own witnesses and quorum


class Verification(msgspec.Struct, frozen=True):
    """A verdict. Only `verified` means that a trusted evaluator stands behind `results`."""

    verdict: Verdict
    reason: str
    evaluator: str | None = None
    statement: dict[str, Any] | None = None  # the first entry's, as signed
    results: Results | None = None
    trust: tuple[TrustLine, ...] = ()
    basis: Basis | None = None

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def as_json(self) -> dict[str, Any]:
        fields = ("verdict", "reason", "evaluator", "statement", "results", "trust")
        answer = {name: msgspec.to_builtins(getattr(self, name)) for name in fields}
        if self.basis and (others := self.basis.others):
            answer["with"] = {"disputes": list(others.disputes), "ignored": list(others.ignored)}
        return answer


def verify_record(
    data: bytes,
    trusted: Iterable[Trust],
    expect: Expectations | None = None,
    *,
    read_sequel: ReadSequel | None = None,
    others: Sequence[bytes] = (),
) -> Verification:
    """Check a record or a badge against the evaluators trusted. Bad input is a verdict, not an error.

    `others` are other evaluators' records of the same experiment or of checking this one, and opening files.
    """
    origin, trusted = None, list(trusted)
    weigh = partial(_weigh, others, trusted, read_sequel) if others else None
    try:
        is_json = data.lstrip(_BEFORE_JSON).startswith(b"{")
        if not is_json:
            from verify_cli import badge  # on demand: the reader of a plain record need not trust it
        record = read_record(data if is_json else badge.record_in(data))
        origin = _claimed_origin(record)
        known = next((trust for trust in trusted if trust.evaluator == origin), None)
        if known is None:
            verification = _judge_stranger(record, origin, expect or Expectations(), weigh)
        else:
            verification = _judge(record, known, expect or Expectations(), read_sequel, weigh)
        if not is_json:
            badge.check_picture(data)
        return verification
    except AttestError as error:
        return refusal(error, origin)


def refusal(error: AttestError, evaluator: str | None = None) -> Verification:
    if isinstance(error, Unreadable):
        return Verification("unreadable", str(error))
    return Verification("undecided" if isinstance(error, Undecided) else "rejected", str(error), evaluator)


def _claimed_origin(record: UnverifiedRecord) -> str:
    try:
        return peek_unverified(record.checkpoint).origin
    except LedgerError as error:
        raise Rejected(f"the checkpoint fails: {error}") from None


def _weigh(
    others: Sequence[bytes], trusted: list[Trust], read_sequel: ReadSequel | None, own: Trust, case: Case
) -> Corroboration:
    # Loaded only on demand, so that whoever checks one record has less code to trust.
    from verify_cli.corroboration import weigh
    from verify_cli.second_opinions import read_opinions

    return weigh(case, *read_opinions(others, own, case, trusted, read_sequel))


def _judge(
    record: UnverifiedRecord,
    trust: Trust,
    expect: Expectations,
    read_sequel: ReadSequel | None,
    weigh: _Weigh | None,
) -> Verification:
    authentic = authenticate(record, trust)
    case = build_case(authentic.entries)
    _check_subject(case, expect)
    _check_not_retracted(retraction_in(authentic.entries))
    witnessed = check_witnesses(record.checkpoint, trust, expect.policy) if expect.policy else None
    sequel = read_sequel(authentic, case) if read_sequel else None
    _check_not_retracted(sequel.retraction if sequel else None)

    basis = Basis(authentic, case, witnessed, sequel, weigh(trust, case) if weigh and case else None)
    lines = trust_report(basis)
    _check_required(lines, expect.require, basis.others)
    results = case.findings.results if case else None
    statement = authentic.entries[0].statement
    verdict: Verdict = "verified" if results else "no-score"
    reason = "; but ".join([_reason(basis), *(basis.others.disputes if basis.others else ())])
    return Verification(verdict, reason, trust.evaluator, statement.raw, results, lines, basis)


def _judge_stranger(
    record: UnverifiedRecord, origin: str, expect: Expectations, weigh: _Weigh | None
) -> Verification:
    """Run every check under the keys that the record brought. That can expose it, never confirm it."""
    reason = f"you have not said that you trust {origin}"
    try:
        hint = Trust.from_json(record.issuer)
    except AttestError:
        raise Undecided(f"{reason}, and the record names no keys; get the evaluator's trust.json") from None
    if hint.evaluator != origin:
        raise Rejected(f"the checkpoint is of {origin[:80]}, but the record's keys are another evaluator's")
    judged = _judge(record, hint, msgspec.structs.replace(expect, require=()), None, weigh)
    return msgspec.structs.replace(
        judged, verdict="undecided", reason=reason, trust=unconfirmed(judged.trust, hint.fingerprint)
    )


def _check_subject(case: Case | None, expect: Expectations) -> None:
    if expect.commit is None and expect.benchmark is None:
        return
    if case is None:
        raise Rejected("a commit or benchmark is expected, but the record is not of an evaluation")
    commit, definition = case.submission.predicate.source.commit, case.definition
    if expect.commit is not None and not (expect.commit and commit.startswith(expect.commit.lower())):
        raise Rejected(f"the record is of commit {commit}, not {expect.commit}")
    if expect.benchmark not in (None, definition.name, definition.title):
        raise Rejected(f"the record is of the benchmark {definition.title}, not {expect.benchmark}")


def _check_not_retracted(retraction: Retraction | None) -> None:
    if retraction:
        raise Rejected(
            f"the evaluator retracted this record on {retraction.issued_at[:10]}: {retraction.reason}"
        )


def check_witnesses(checkpoint: str, trust: Trust, policy: Policy) -> VerifiedCheckpoint:
    if any(witness.key.public_key in trust.public_keys for witness in policy.witnesses):
        raise Rejected("your policy counts one of the evaluator's own keys as a witness")
    try:
        return open_checkpoint(checkpoint, policy if policy.logs else policy.with_logs(trust.policy.logs))
    except LedgerError as error:
        raise Rejected(f"your policy is not met: {error}") from None


def _check_required(
    lines: tuple[TrustLine, ...], required: tuple[str, ...], others: Corroboration | None
) -> None:
    statuses = {line.id: line.status for line in lines}
    for question in required:
        status = statuses.get(question, "open")
        if status not in ("checked", "corroborated"):
            why = "".join(f"; {each}" for each in (*others.disputes, *others.ignored)) if others else ""
            raise Rejected(f"you require {question} to be checked or corroborated, but it is {status}{why}")


def _reason(basis: Basis) -> str:
    if isinstance(first := basis.record.entries[0].predicate, Reproduction):
        checked = f"record {first.about[:12]} of {first.audited[:80]}"
        return f"a check of {checked}, with the finding '{first.finding}'; verify that record --with this one"
    if basis.case is None:
        return f"an authentic {first.kind} statement, which holds no score"
    evaluation, findings = basis.case.evaluation.predicate, basis.case.findings
    cause = f" ({findings.failure})" if findings.failure else ""
    if findings.results:
        return f"{basis.record.trust.evaluator} signed that it ran this commit and measured this score"
    if evaluation.standing and evaluation.outcome == "reproduced":
        return f"no clear gain on the submitter's standing score, in record {evaluation.standing[:12]}"
    return {
        "reproduced": "the score is sealed until the evaluator releases it",
        "unstable": "runs of the same commit disagreed",
        "failed": f"the submission failed{cause}",
        "aborted": f"the evaluator aborted the run{cause}, which costs no attempt",
    }[evaluation.outcome]
