"""Reading the files given with `--with`: who speaks in each, about what, and whether that counts."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from attest import opening
from attest.agreement import differences
from attest.encoding import read_json
from attest.errors import AttestError, Rejected
from attest.predicates.audits import Demand, Finding, Reproduction, Rerun, SpotCheck
from attest.record import UnverifiedRecord, convert_file, read_record
from attest.trust import Trust
from ledger.checkpoint import peek_unverified
from ledger.errors import LedgerError
from verify_cli.authenticate import authenticate
from verify_cli.badge import record_in
from verify_cli.case import Case, build_case, retraction_in
from verify_cli.opening import check_opening
from verify_cli.verification import ReadSequel


class Opinion(Struct, frozen=True):
    """What another evaluator, whom the reader trusts, found about the record in hand."""

    auditor: str
    finding: Finding
    unresolved: int = 0
    rerun: Rerun | None = None
    differences: tuple[str, ...] = ()  # between the re-run and the record
    demand: Demand | None = None
    spot_check: SpotCheck | None = None
    is_current: bool = False  # the auditor's live log shows no retraction of it


class _Ignored(Exception):
    """The file neither helps nor harms the record."""


def read_opinions(
    others: Sequence[bytes], own: Trust, case: Case, trusted: Sequence[Trust], read_sequel: ReadSequel | None
) -> tuple[list[Opinion], list[str]]:
    """The opinions that count, and why each other file does not. Raises Rejected for a false opening."""
    opinions, ignored = [], []
    for number, data in enumerate(others, 1):
        try:
            file = _read(data)
        except AttestError as error:
            raise type(error)(f"--with file {number} is of no use: {error}") from None
        try:
            if isinstance(file, opening.OpeningFile):
                _hold_to_opening(file, own, case)
                raise _Ignored("its paths hold, but only an auditor's nonce and regrading vouch for a score")
            opinions.append(_opinion(file, own, case, trusted, read_sequel))
        except _Ignored as why:
            ignored.append(f"--with file {number}: {why}")
    return opinions, ignored


def _read(data: bytes) -> UnverifiedRecord | opening.OpeningFile:
    document = read_json(data := record_in(data), max_bytes=opening.MAX_OPENING_BYTES)
    if isinstance(document, dict) and "revealed" in document:
        return convert_file(document, opening.OpeningFile, opening.MEDIA_TYPE)
    return read_record(data)


def _hold_to_opening(file: opening.OpeningFile, own: Trust, case: Case) -> None:
    try:
        faults = check_opening(file, case, own).faults
    except AttestError as error:
        raise _Ignored(error) from None
    if faults:
        raise Rejected(f"the evaluator's own opening proves it false: {next(iter(faults.values()))}")


def _opinion(
    record: UnverifiedRecord, own: Trust, case: Case, trusted: Sequence[Trust], read_sequel: ReadSequel | None
) -> Opinion:
    try:
        authentic = authenticate(record, _independent_trust(record, own, trusted))
        theirs = build_case(authentic.entries)
    except (AttestError, LedgerError) as error:
        raise _Ignored(error) from None  # or anyone could spoil a record by handing over a forgery with it
    auditor, first, sequel = authentic.trust.evaluator, authentic.entries[0].predicate, None
    if read_sequel:
        with suppress(AttestError):  # the log in reach may be only the first evaluator's
            sequel = read_sequel(authentic, theirs)
    if retraction_in(authentic.entries) or (sequel and sequel.retraction):
        raise _Ignored(f"{auditor} retracted it")
    if (sequel or authentic).by_retired_log_key:
        raise _Ignored(f"it is signed with retired keys of {auditor}; get a fresh copy")
    if isinstance(first, Reproduction):
        return _from_reproduction(first, own, case, is_current=sequel is not None)
    if theirs is None or theirs.evaluation.predicate.experiment != case.evaluation.predicate.experiment:
        raise _Ignored("it is not of this experiment")
    if theirs.submission.predicate.source.tree != case.submission.predicate.source.tree:
        raise _Ignored("it is of another tree of files")
    rerun = Rerun(
        theirs.evaluation.predicate.outcome, theirs.findings.failure, theirs.findings.results, False
    )
    return _from_rerun(auditor, rerun, case, is_current=sequel is not None)


def _independent_trust(record: UnverifiedRecord, own: Trust, trusted: Sequence[Trust]) -> Trust:
    origin = peek_unverified(record.checkpoint).origin
    if origin == own.evaluator:
        raise _Ignored("it is by the same evaluator")
    trust = next((trust for trust in trusted if trust.evaluator == origin), None)
    if trust is None:
        raise _Ignored(f"you have not said that you trust {origin[:80]}")
    if trust.public_keys & own.public_keys:
        raise _Ignored(f"{origin} shares a key with {own.evaluator}")
    return trust


def _from_reproduction(said: Reproduction, own: Trust, case: Case, *, is_current: bool) -> Opinion:
    evaluation = case.evaluation
    meant = (evaluation.statement.id, own.evaluator, evaluation.predicate.experiment)
    if (said.about, said.audited, said.experiment) != meant:
        raise _Ignored("it is about another record")
    if said.rerun:
        return _from_rerun(said.evaluator, said.rerun, case, said, is_current=is_current)
    if check := said.spot_check:
        key = own.statement_keys.get(check.keyid)
        until = own.retired.get(key.public_key) if key else None
        if key is None or (until and check.index >= until.size):
            raise _Ignored(f"the opening that it checked was not signed by {own.evaluator}")
    return Opinion(said.evaluator, said.finding, said.unresolved, None, (), said.demand, check, is_current)


def _from_rerun(
    auditor: str, rerun: Rerun, case: Case, said: Reproduction | None = None, *, is_current: bool
) -> Opinion:
    claimed, found = (
        (case.evaluation.predicate.outcome, case.findings.results),
        (rerun.outcome, rerun.results),
    )
    if any(
        outcome == "aborted" or (outcome == "reproduced" and not shown) for outcome, shown in (claimed, found)
    ):
        raise _Ignored("one of the two runs was aborted, or its score is withheld")
    headline = case.definition.metrics[0].name
    if rerun.results and all(metric.name != headline for metric in rerun.results.metrics):
        raise _Ignored(f"it does not report {headline}")
    differing = tuple(differences(claimed, found, case.definition.conditions.tolerance))
    finding: Finding = "disagrees" if differing or (said and said.finding != "agrees") else "agrees"
    return Opinion(auditor, finding, said.unresolved if said else 0, rerun, differing, is_current=is_current)
