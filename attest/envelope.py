"""DSSE: what a statement's signature covers, and the one spelling of its envelope that goes into the log."""

import hashlib

import msgspec

from attest.encoding import canonical
from ledger.encoding import b64decode, b64encode
from ledger.errors import Malformed
from ledger.note import VerifierKey

PAYLOAD_TYPE = "application/vnd.in-toto+json"


class Signature(msgspec.Struct, frozen=True):
    keyid: str
    sig: str


def pae(payload: bytes, payload_type: str = PAYLOAD_TYPE) -> bytes:
    """The bytes that a DSSE signature covers."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def keyid_of(key: VerifierKey) -> str:
    return hashlib.sha256(key.public_key).hexdigest()


def is_signed_by(key: VerifierKey, payload: bytes, signature: Signature) -> bool:
    try:
        return key.verifies(pae(payload), b64decode(signature.sig))
    except Malformed:
        return False


def log_entry(payload: bytes, signature: Signature) -> bytes:
    return canonical({"payload": b64encode(payload), "payloadType": PAYLOAD_TYPE, "signatures": [signature]})
