"""The `.tlog-proof` file (c2sp.org/tlog-proof): an index, an inclusion proof and a checkpoint."""

from collections.abc import Sequence
from typing import NamedTuple

from ledger.checkpoint import parse_hash
from ledger.encoding import b64decode, b64encode, parse_decimal
from ledger.errors import Malformed
from ledger.merkle import check_inclusion, leaf_hash
from ledger.policy import Policy, VerifiedCheckpoint, open_checkpoint

_HEADER = "c2sp.org/tlog-proof@v1"


class ProofFile(NamedTuple):
    position: int  # the entry's index
    proof: Sequence[bytes]
    checkpoint: str

    @classmethod
    def parse(cls, text: str) -> "ProofFile":
        head, gap, checkpoint = text.partition("\n\n")
        header, *lines = head.split("\n")
        if lines and lines[0].startswith("extra "):
            b64decode(lines.pop(0).removeprefix("extra "))  # nothing signs it, so it is not handed on
        if header != _HEADER or not gap or not lines or not lines[0].startswith("index "):
            raise Malformed(
                f"a proof file has the lines `{_HEADER}` and `index N`, hashes, and an empty line"
            )
        index = parse_decimal(lines[0].removeprefix("index "))
        return cls(index, [parse_hash(line) for line in lines[1:]], checkpoint)

    def __str__(self) -> str:
        return "\n".join(
            [_HEADER, f"index {self.position}", *map(b64encode, self.proof), "", self.checkpoint]
        )


def open_proof(text: str, entry: bytes, policy: Policy) -> VerifiedCheckpoint:
    """Prove that `entry` is in a log that the policy accepts, and return the checkpoint that says so."""
    file = ProofFile.parse(text)
    verified = open_checkpoint(file.checkpoint, policy)
    _, size, root = verified.checkpoint
    check_inclusion(leaf_hash(entry), file.position, size, file.proof, root)
    return verified
