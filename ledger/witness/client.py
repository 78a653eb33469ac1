"""The log's side of the protocol: asking witnesses what they have seen, and collecting cosignatures."""

import time
from collections.abc import Callable
from http import HTTPStatus
from threading import Thread
from typing import Literal, NamedTuple

import httpx

from ledger.checkpoint import Checkpoint, peek_unverified, sign_checkpoint
from ledger.cosignature import cosigned_at
from ledger.encoding import parse_decimal
from ledger.errors import LedgerError, Malformed, NotProved
from ledger.merkle import EMPTY_ROOT
from ledger.note import SignatureLine, Signer, VerifierKey, open_note, parse_signatures, split_note
from ledger.policy import Policy, Witness
from ledger.store import Log
from ledger.witness.protocol import MAX_BODY_BYTES, Reply, Request, origin_hash

TIME_LIMIT_SECONDS = 10.0
_MAX_REQUESTS = 4  # one to learn the witness's size, and a few in case others keep changing it

Status = Literal[
    "cosigned",
    "agrees",  # nothing that it has seen contradicts the log
    "longer",  # it has seen more entries than the log has
    "different",  # it has seen entries that the log does not begin with
    "failed",  # down, slow, or not following the protocol
]


class Report(NamedTuple):
    witness: Witness
    status: Status
    detail: str
    cosignature: SignatureLine | None = None

    @property
    def diverged(self) -> bool:
        """The log has lost entries or forked, unless the witness is faulty. Sign nothing new."""
        return self.status in ("longer", "different")


def ask_witnesses(
    log: Log, signer: Signer, policy: Policy, seconds: float = TIME_LIMIT_SECONDS
) -> list[Report]:
    """Compare the log with what each witness has seen. Signs only the empty tree, which forks nothing."""
    empty = sign_checkpoint(Checkpoint(signer.verifier.name, 0, EMPTY_ROOT), signer)
    keys = [key for key in (signer.verifier, *policy.logs) if key.name == signer.verifier.name]
    return _in_parallel(log, policy, seconds, lambda visit: visit.compare(empty, keys))


def collect_cosignatures(
    log: Log, note: str, policy: Policy, seconds: float = TIME_LIMIT_SECONDS
) -> list[Report]:
    """Have the witnesses cosign one of the log's checkpoints, and keep what they send in the log."""
    reports = _in_parallel(log, policy, seconds, lambda visit: visit.cosign(note))
    if lines := {report.witness.key: report.cosignature for report in reports if report.cosignature}:
        log.add_cosignatures(peek_unverified(note).size, lines)
    return reports


def _in_parallel(
    log: Log, policy: Policy, seconds: float, errand: Callable[["_Visit"], Report]
) -> list[Report]:
    if not policy.witnesses:
        return []
    reports = {each: Report(each, "failed", f"no answer within {seconds:g} s") for each in policy.witnesses}

    def run(witness: Witness) -> None:
        try:
            reports[witness] = errand(_Visit(http, witness, log))
        except httpx.TimeoutException:
            pass
        # httpx raises RuntimeError if the time is up between two requests, and ValueError for some bad hosts.
        except (LedgerError, httpx.HTTPError, httpx.InvalidURL, RuntimeError, ValueError) as error:
            reports[witness] = Report(witness, "failed", str(error) or type(error).__name__)

    with httpx.Client(timeout=seconds, headers={"Accept-Encoding": "identity"}) as http:
        # A socket's time limit does not stop a slow trickle or name look-up, so late threads are left behind.
        threads = [Thread(target=run, args=[witness], daemon=True) for witness in policy.witnesses]
        deadline = time.monotonic() + seconds
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        return list(reports.values())


class _Visit:
    """The requests to one witness."""

    def __init__(self, http: httpx.Client, witness: Witness, log: Log) -> None:
        self._http = http
        self._witness = witness
        self._log = log

    def compare(self, empty_checkpoint: str, keys: list[VerifierKey]) -> Report:
        reply = self._send("add-checkpoint", Request(0, [], empty_checkpoint).encode())
        size = 0 if reply.status == HTTPStatus.OK else _size_in(reply)
        if size > self._log.head().size:
            return self._longer(size)
        if size and (shown := self._shown_checkpoint(keys)) and not self._log.extends(shown):
            return self._different(shown.size)
        return Report(self._witness, "agrees", f"it has seen {size} entries")

    def cosign(self, note: str) -> Report:
        size, old_size = peek_unverified(note).size, 0
        for _ in range(_MAX_REQUESTS):
            request = Request(old_size, self._log.consistency_proof(old_size, size), note)
            reply = self._send("add-checkpoint", request.encode())
            if reply.status == HTTPStatus.OK:
                return Report(self._witness, "cosigned", f"at size {size}", self._cosignature(note, reply))
            if old_size and _rejects_history(reply, old_size):
                return self._different(old_size)
            old_size = _size_in(reply)
            if old_size > self._log.head().size:
                return self._longer(old_size)
            if old_size > size:  # another of the log's processes came first
                return Report(self._witness, "agrees", f"it has already moved on to {old_size} entries")
        return Report(self._witness, "failed", f"its size changed {_MAX_REQUESTS} times in a row")

    def _shown_checkpoint(self, keys: list[VerifierKey]) -> Checkpoint | None:
        """Showing it is optional in the protocol, and it counts only under the log's own signature."""
        reply = self._send(f"{origin_hash(keys[0].name)}/checkpoint")
        try:
            return Checkpoint.parse(open_note(reply.body, keys)[0])
        except (Malformed, NotProved):
            return None

    def _cosignature(self, note: str, reply: Reply) -> SignatureLine:
        text, _ = split_note(note)
        for line in parse_signatures(reply.body):
            if cosigned_at(text, [line], self._witness.key) is not None:
                return line
        raise NotProved("it answered with another key than the policy lists for it")

    def _send(self, path: str, body: bytes | None = None) -> Reply:
        if self._witness.url is None:
            raise Malformed("the policy gives no URL for it")
        url = f"{self._witness.url.rstrip('/')}/{path}"
        with self._http.stream("GET" if body is None else "POST", url, content=body) as response:
            received = bytearray()
            for chunk in response.iter_raw():
                received += chunk
                if len(received) > MAX_BODY_BYTES:
                    raise Malformed(f"its answer is longer than {MAX_BODY_BYTES} bytes")
        return Reply(response.status_code, received.decode(errors="replace"))

    def _longer(self, size: int) -> Report:
        return Report(
            self._witness, "longer", f"it has seen {size} entries; this log has {self._log.head().size}"
        )

    def _different(self, size: int) -> Report:
        return Report(
            self._witness, "different", f"it has seen {size} entries that this log does not begin with"
        )


def _rejects_history(reply: Reply, old_size: int) -> bool:
    """A conflict that gives no other size than the one sent can only be about the root."""
    if reply.status == HTTPStatus.CONFLICT:
        return reply.body in ("", f"{old_size}\n")
    return reply.status == HTTPStatus.UNPROCESSABLE_ENTITY


def _size_in(reply: Reply) -> int:
    if reply.status != HTTPStatus.CONFLICT:
        raise NotProved(f"it answered {reply.status}: {reply.body.strip()[:120]!r}")
    return parse_decimal(reply.body.removesuffix("\n"))
