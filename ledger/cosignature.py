"""A witness's timestamped Ed25519 signature on a checkpoint (c2sp.org/tlog-cosignature, type 0x04)."""

from ledger.encoding import MAX_INTEGER
from ledger.errors import NotProved
from ledger.note import SignatureLine, Signer, VerifierKey, signatures_under

_TIME_SIZE = 8


def cosign(text: str, signer: Signer, timestamp: int) -> SignatureLine:
    """The line to append to the checkpoint whose text this is."""
    signature = timestamp.to_bytes(_TIME_SIZE) + signer.sign(_message(text, timestamp))
    return SignatureLine(signer.verifier.name, signer.verifier.key_id, signature)


def cosigned_at(text: str, lines: list[SignatureLine], key: VerifierKey) -> int | None:
    """When this witness first cosigned, in POSIX seconds, or None. A bad signature raises NotProved."""
    times = []
    for signature in signatures_under(key, lines):
        timestamp = int.from_bytes(signature[:_TIME_SIZE])
        if timestamp > MAX_INTEGER or not key.verifies(_message(text, timestamp), signature[_TIME_SIZE:]):
            raise NotProved(f"the cosignature of {key.name!r} does not match the checkpoint")
        times.append(timestamp)
    return min(times, default=None)


def _message(text: str, timestamp: int) -> bytes:
    return f"cosignature/v1\ntime {timestamp}\n{text}".encode()
