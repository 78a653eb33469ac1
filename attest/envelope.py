"""DSSE: how a statement is signed, and the one spelling of its envelope that goes into the log."""

import hashlib
from typing import Any

import msgspec

from attest.encoding import canonical, read_json
from attest.errors import Rejected, Unreadable
from ledger.encoding import b64decode, b64encode
from ledger.errors import Malformed
from ledger.note import Signer, VerifierKey

PAYLOAD_TYPE = "application/vnd.in-toto+json"


class Signature(msgspec.Struct, frozen=True):
    keyid: str
    sig: str


class _Envelope(msgspec.Struct):
    payload: str
    signatures: tuple[Signature]


def pae(payload: bytes, payload_type: str = PAYLOAD_TYPE) -> bytes:
    """The bytes that a DSSE signature covers."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def keyid_of(key: VerifierKey) -> str:
    return hashlib.sha256(key.public_key).hexdigest()


def sign(payload: bytes, signer: Signer) -> Signature:
    return Signature(keyid_of(signer.verifier), b64encode(signer.sign(pae(payload))))


def is_signed_by(key: VerifierKey, payload: bytes, signature: Signature) -> bool:
    try:
        return key.verifies(pae(payload), b64decode(signature.sig))
    except Malformed:
        return False


def log_entry(payload: bytes, signature: Signature) -> bytes:
    return canonical({"payload": b64encode(payload), "payloadType": PAYLOAD_TYPE, "signatures": [signature]})


def split_unverified(entry: bytes) -> tuple[dict[str, Any], bytes, Signature]:
    """The statement, payload and signature of a log entry. The signature is *not* checked."""
    try:
        envelope = msgspec.json.decode(entry, type=_Envelope)
        raw = read_json(b64decode(envelope.payload))
    except (msgspec.DecodeError, Malformed, Unreadable, RecursionError, UnicodeError) as error:
        raise Rejected(f"the entry is no signed statement: {error}") from None
    payload, signature = canonical(raw), envelope.signatures[0]
    if not isinstance(raw, dict) or log_entry(payload, signature) != entry:
        raise Rejected("the entry is not in canonical form")
    return raw, payload, signature
