"""`verify --extract`: a record's first entry in the standard forms that other people's tools read."""

from pathlib import Path

from attest.encoding import canonical
from attest.envelope import log_entry
from attest.record import read_record
from attest.trust import Trust
from ledger.encoding import b64decode, b64encode
from ledger.proof_file import ProofFile
from verify_cli.badge import record_in
from verify_cli.files import write_whole

_ED25519_KEY_INFO = bytes.fromhex("302a300506032b6570032100")  # the DER before the key: RFC 8410, section 4


def extract(authentic: bytes, trust: Trust, folder: Path) -> None:
    """Of a record or a badge. The key is taken from `trust`, the reader's own copy, never from the file."""
    record = read_record(record_in(authentic))
    entry = record.entries[0]
    proof = ProofFile(entry.index, [b64decode(node) for node in entry.proof], record.checkpoint)
    key = b64encode(_ED25519_KEY_INFO + trust.statement_keys[entry.signature.keyid].public_key)
    pem = f"-----BEGIN PUBLIC KEY-----\n{key}\n-----END PUBLIC KEY-----\n"
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / "envelope.json", log_entry(canonical(entry.statement), entry.signature))
    write_whole(folder / "entry.tlog-proof", str(proof).encode())
    write_whole(folder / "key.pem", pem.encode())
