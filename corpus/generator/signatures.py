"""Each entry's signature, and its place in the log (step 4)."""

import json
from hashlib import sha256, sha512

from nacl import bindings as sodium

from attest.envelope import log_entry
from corpus.generator.kit import (
    GOOD,
    ORIGIN,
    SMALL,
    TRUST,
    Evaluator,
    changed,
    no_score,
    rejected,
)
from ledger.checkpoint import Checkpoint, sign_checkpoint
from ledger.encoding import b64decode, b64encode
from tests.forge import hexdigest

ORDER = 2**252 + 27742317777372353535851937790883648493
IDENTITY = (1).to_bytes(32, "little")
OF_ORDER_8 = bytes.fromhex("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05")
SECRET, NONCE = (int(hexdigest(word), 16) % ORDER for word in ("secret", "nonce"))


def scalar(number):
    return number.to_bytes(32, "little")


def times_base(number):
    return sodium.crypto_scalarmult_ed25519_base_noclamp(scalar(number))


class OddSigner:
    """Ed25519 by hand: S = nonce + H(R, A, message) x secret, whatever points R and A are."""

    def __init__(self, public_key, secret, point, nonce, surplus=0):
        self.verifier = Evaluator().statement_key.verifier._replace(public_key=public_key)
        self._parts = secret, point, nonce, surplus

    def sign(self, message):
        secret, point, nonce, surplus = self._parts
        challenge = int.from_bytes(sha512(point + self.verifier.public_key + message).digest(), "little")
        return point + scalar((nonce + challenge * secret) % ORDER + surplus)


def cases():
    yield from _alterations()
    yield from _curve()
    yield from _proofs()


def _alterations():
    metric = "entries.0.statement.predicate.results.metrics.0"
    yield rejected("altered score", "One digit.", changed(GOOD, f"{metric}.value", "0.9000"))
    yield rejected(
        "altered foundation",
        "Every entry is checked.",
        changed(GOOD, "entries.3.statement.predicate.definition.name", "mmlu"),
    )
    yield rejected(
        "added field", "Unknown fields are signed too.", changed(SMALL, "entries.0.statement.x", 1)
    )
    yield rejected(
        "added default",
        "Canonicalise as read, before decoding.",
        changed(SMALL, "entries.0.statement.predicate.critical", []),
    )
    for name, about, key in (
        ("unknown key", "Truly logged, but signed by another key.", Evaluator(seed="other").statement_key),
        ("statement by log key", "Keys have one role.", Evaluator().log_key),
    ):
        evaluator = Evaluator()
        evaluator.statement_key = key
        yield rejected(name, about, evaluator.record(evaluator.benchmark()))
    honest = Evaluator().statement_key.sign
    for name, about, sign in (
        ("logged bad signature", "Being in the log does not make it signed.", lambda _: honest(b"")),
        (
            "no pae",
            "A signature of the bare payload.",
            lambda message: honest(message[message.index(b"{") :]),
        ),
        (
            "other payload type",
            "Signed as something else.",
            lambda message: honest(message.replace(b"in-toto+", b"in-tutu+")),
        ),
        ("long signature", "65 bytes.", lambda message: honest(message) + b"\0"),
    ):
        evaluator = Evaluator()
        evaluator.statement_key.sign = sign
        yield rejected(name, about, evaluator.record(evaluator.benchmark()))


def _curve():
    key, point = times_base(SECRET), times_base(NONCE)
    mixed = sodium.crypto_core_ed25519_add(point, OF_ORDER_8)
    unreduced = scalar(2**255 - 19 + 1)
    for case, name, about, signer in (
        (no_score, "signed by hand", "The control for the next cases.", OddSigner(key, SECRET, point, NONCE)),
        (rejected, "identity key", "Anyone can sign under it.", OddSigner(IDENTITY, 0, point, NONCE)),
        (
            rejected,
            "unreduced identity key",
            "The same, as y = p + 1.",
            OddSigner(unreduced, 0, point, NONCE),
        ),
        (rejected, "key of order 8", "Cofactored checks pass it.", OddSigner(OF_ORDER_8, 0, point, NONCE)),
        (rejected, "key off the curve", "A verdict, not a crash.", OddSigner(scalar(2), 0, point, NONCE)),
        (rejected, "r of small order", "The equation holds.", OddSigner(key, SECRET, IDENTITY, 0)),
        (
            rejected,
            "r of mixed order",
            "Only the cofactored equation holds.",
            OddSigner(key, SECRET, mixed, NONCE),
        ),
        (rejected, "s not reduced", "S + L.", OddSigner(key, SECRET, point, NONCE, surplus=ORDER)),
    ):
        evaluator = Evaluator()
        evaluator.statement_key = signer
        trust = changed(TRUST, "keys.0.vkey", str(signer.verifier))
        yield case(name, about, evaluator.record(evaluator.benchmark()), trust=trust)


def _proofs():
    evaluator = Evaluator()
    logged = [evaluator.benchmark(name=f"b{index}") for index in range(7)]
    first, last = evaluator.record(logged[2]), evaluator.record(logged[6])
    proof = json.loads(first)["entries"][0]["proof"]
    yield no_score("inner leaf", "Entry 2 of 7.", first)
    yield no_score("last leaf", "Entry 6 of 7, which has no sibling at first.", last)
    for name, about, field, value in (
        ("wrong index", "The neighbour's.", "index", 3),
        ("index beyond the log", "The same low bits.", "index", 10),
        ("negative index", "The same low bits.", "index", -6),
        ("short proof", "One hash too few.", "proof", proof[:-1]),
        ("long proof", "One hash too many.", "proof", [*proof, proof[-1]]),
        ("wrong hash", "One hash changed.", "proof.1", proof[0]),
        ("hash unpadded", "Base64 has one spelling.", "proof.0", proof[0][:-1]),
        (
            "hash with spare bits",
            "Base64 has one spelling.",
            "proof.0",
            proof[0][:-2] + chr(ord(proof[0][-2]) + 1) + "=",
        ),
    ):
        yield rejected(name, about, changed(first, f"entries.0.{field}", value))
    yield rejected("index equal to size", "Entry 1 of 1.", changed(SMALL, "entries.0.index", 1))

    unlogged = json.loads(SMALL)["entries"][0] | {"index": 2, "proof": proof}
    yield rejected(
        "proof of another entry",
        "Truly signed, with a true proof of something else.",
        changed(first, "entries.0", unlogged),
    )

    def under(data, size, root):
        return changed(data, "checkpoint", sign_checkpoint(Checkpoint(ORIGIN, size, root), evaluator.log_key))

    _, statement, signature = evaluator.logged[logged[0].id]
    alone = changed(evaluator.record(logged[0]), "entries.0.proof", [])
    unprefixed = sha256(log_entry(statement.payload, signature)).digest()
    yield rejected(
        "leaf without prefix", "A tree that hashes leaves without 0x00.", under(alone, 1, unprefixed)
    )
    leaf, sibling = sha256(b"\0" + evaluator.entries[0]).digest(), b64decode(proof[0])
    pair = changed(alone, "entries.0.proof", [proof[0]])
    yield rejected(
        "node without prefix",
        "A tree that hashes nodes without 0x01.",
        under(pair, 2, sha256(leaf + sibling).digest()),
    )
    yield rejected(
        "proof too short for size", "It reaches the root, but not of a log of 2.", under(alone, 2, leaf)
    )
    wide = changed(alone, "entries.0.proof", [b64encode(sibling + b"\0")])
    yield rejected(
        "hash too long",
        "33 bytes, though it leads to the root.",
        under(wide, 2, sha256(b"\1" + leaf + sibling + b"\0").digest()),
    )
    root = leaf
    for _ in range(54):
        root = sha256(b"\1" + root + sibling).digest()
    tall = changed(alone, "entries.0.proof", [proof[0]] * 54)
    yield no_score(
        "huge log", "A size of 2^53 + 1, which a double cannot hold.", under(tall, 2**53 + 1, root)
    )
