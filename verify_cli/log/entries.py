"""Opening a log entry: `split_unverified`, with a shortcut for the entries that it would surely accept."""

from contextlib import suppress
from typing import Any, NoReturn

import msgspec

from attest.encoding import MAX_DEPTH, MAX_INTEGER, canonical
from attest.envelope import PAYLOAD_TYPE, Signature, is_signed_by, split_unverified
from attest.statement import read_statement
from attest.trust import Trust
from verify_cli.authenticate import Logged


class _Envelope(msgspec.Struct, rename="camel"):
    """Its fields, and those of a signature, stand in canonical order."""

    payload: bytes
    payload_type: str
    signatures: tuple[Signature]


def _no_float(text: str) -> NoReturn:
    raise ValueError(text)


_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_statement = msgspec.json.Decoder(dict[str, Any], float_hook=_no_float).decode

# Indented by one space a level, each value follows a space; only a string can hide a further one.
_DIGITS_ALIKE = bytes.maketrans(b"123456789-", b"0000000000")
_PERHAPS_TOO_LARGE = b" " + b"0" * len(str(MAX_INTEGER))
_PERHAPS_TOO_DEEP = b" " * MAX_DEPTH


def split_entry(entry: bytes) -> tuple[dict[str, Any], bytes, Signature]:
    """The statement, payload and signature of a log entry. The signature is *not* checked."""
    with suppress(ValueError, msgspec.DecodeError, RecursionError):
        envelope = _decode_envelope(entry)
        payload = envelope.payload
        raw = _decode_statement(payload)
        # What encodes back to the same bytes has no repeated key, and no second spelling.
        is_canonical = msgspec.json.encode(envelope) == entry and canonical(raw) == payload
        if is_canonical and envelope.payload_type == PAYLOAD_TYPE and _is_within_limits(payload):
            return raw, payload, envelope.signatures[0]
    return split_unverified(entry)


def is_disowned(payload: bytes, signature: Signature, index: int, trust: Trust) -> bool:
    """Truly signed by one of the evaluator's keys, but after the trust file retires it."""
    key = trust.statement_keys.get(signature.keyid)
    until = key and trust.retired.get(key.public_key)
    return bool(key and until and index >= until.size and is_signed_by(key, payload, signature))


def reopen(index: int, payload: bytes) -> Logged[Any]:
    """A statement that has been authenticated before."""
    return Logged(index, read_statement(_decode_statement(payload), payload))


def _is_within_limits(payload: bytes) -> bool:
    """False if in doubt. It searches bytes, since walking the values costs as much as the signature."""
    shape = msgspec.json.format(payload, indent=1).translate(_DIGITS_ALIKE)
    return payload.isascii() and _PERHAPS_TOO_LARGE not in shape and _PERHAPS_TOO_DEEP not in shape
