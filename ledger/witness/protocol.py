"""The `add-checkpoint` request, and the rules by which a witness answers it. Pure."""

from collections.abc import Sequence
from hashlib import sha256
from http import HTTPStatus
from typing import NamedTuple

from ledger.checkpoint import Checkpoint, parse_hash, peek_unverified
from ledger.encoding import b64encode, parse_decimal
from ledger.errors import LedgerError, Malformed, NotProved
from ledger.merkle import check_consistency
from ledger.note import VerifierKey, open_note, parse_signatures, split_note

MAX_BODY_BYTES = 128 * 1024
MAX_PROOF_HASHES = 63
TEXT_TYPE = "text/plain; charset=utf-8"
SIZE_TYPE = "text/x.tlog.size"


class Request(NamedTuple):
    old_size: int
    proof: Sequence[bytes]
    note: str

    @classmethod
    def parse(cls, body: bytes) -> "Request":
        try:
            head, gap, note = body.decode().partition("\n\n")
        except UnicodeDecodeError:
            raise Malformed("the request is not UTF-8") from None
        first, *proof = head.split("\n")
        if not gap or not first.startswith("old ") or len(proof) > MAX_PROOF_HASHES:
            raise Malformed(
                f"expected `old N`, up to {MAX_PROOF_HASHES} hashes, an empty line and a checkpoint"
            )
        return cls(parse_decimal(first.removeprefix("old ")), [parse_hash(line) for line in proof], note)

    def encode(self) -> bytes:
        return "\n".join([f"old {self.old_size}", *map(b64encode, self.proof), "", self.note]).encode()


class Reply(NamedTuple):
    status: int
    body: str
    content_type: str = TEXT_TYPE


class Refused(LedgerError):
    def __init__(self, status: HTTPStatus, reason: object, content_type: str = TEXT_TYPE) -> None:
        super().__init__(reason)
        self.reply = Reply(status, f"{reason}\n", content_type)


def authenticate(body: bytes, logs: Sequence[VerifierKey]) -> Request:
    """The request, if a key listed for its origin signed it. Its note keeps only those keys' lines."""
    try:
        request = Request.parse(body)
        checkpoint = peek_unverified(request.note)
    except Malformed as error:
        raise Refused(HTTPStatus.BAD_REQUEST, error) from None
    keys = [key for key in logs if key.name == checkpoint.origin]
    if not keys:
        raise Refused(HTTPStatus.NOT_FOUND, "this witness does not know the log")
    try:
        text, signers = open_note(request.note, keys)
    except (Malformed, NotProved) as error:
        raise Refused(HTTPStatus.FORBIDDEN, error) from None
    # Anyone can replay a checkpoint with lines of their own added, and the witness republishes the note.
    lines = parse_signatures(split_note(request.note)[1])
    known = {(key.name, key.key_id) for key in signers}
    kept = dict.fromkeys(str(line) for line in lines if (line.name, line.key_id) in known)
    return request._replace(note=f"{text}\n{''.join(kept)}")


def check_advance(request: Request, latest: Checkpoint) -> None:
    """Refuse an authenticated request unless it extends `latest`, the last checkpoint cosigned."""
    new = peek_unverified(request.note)
    if request.old_size > new.size:
        raise Refused(HTTPStatus.BAD_REQUEST, "the old size is greater than the checkpoint's")
    if request.old_size != latest.size:
        raise Refused(HTTPStatus.CONFLICT, latest.size, SIZE_TYPE)
    if new.size == latest.size > 0 and new.root != latest.root:
        raise Refused(HTTPStatus.CONFLICT, latest.size, SIZE_TYPE)  # as in v1.0.0; the draft says 422
    try:
        check_consistency(latest.size, latest.root, new.size, new.root, request.proof)
    except NotProved as error:
        raise Refused(HTTPStatus.UNPROCESSABLE_ENTITY, error) from None


def origin_hash(origin: str) -> str:
    """Names a log in the path `<hash>/checkpoint`, where a witness shows the last checkpoint it cosigned."""
    return sha256(origin.encode()).hexdigest()
