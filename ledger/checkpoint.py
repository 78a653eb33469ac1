"""Checkpoints (c2sp.org/tlog-checkpoint): a signed note that gives a log's origin, size and root."""

from typing import NamedTuple

from ledger.encoding import b64decode, b64encode, parse_decimal
from ledger.errors import Malformed
from ledger.merkle import HASH_SIZE
from ledger.note import Signer, sign_note, split_note


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes

    @classmethod
    def parse(cls, text: str) -> "Checkpoint":
        """Read a note's text. Lines after the third are extensions: signed, but ignored here."""
        *lines, rest = text.split("\n")
        if rest or len(lines) < 3 or not all(lines):
            raise Malformed(
                "a checkpoint has an origin, a size and a root, each on a line, and no empty line"
            )
        return cls(lines[0], parse_decimal(lines[1]), parse_hash(lines[2]))

    @property
    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{b64encode(self.root)}\n"


def parse_hash(line: str) -> bytes:
    value = b64decode(line)
    if len(value) != HASH_SIZE:
        raise Malformed(f"a hash has {HASH_SIZE} bytes, not {len(value)}")
    return value


def sign_checkpoint(checkpoint: Checkpoint, signer: Signer) -> str:
    return sign_note(checkpoint.text, signer)


def peek_unverified(note: str) -> Checkpoint:
    """What a checkpoint claims, with no signature checked. Use it to choose keys, and for nothing else."""
    return Checkpoint.parse(split_note(note)[0])
