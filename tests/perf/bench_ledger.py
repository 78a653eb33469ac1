"""Proofs and appends at a million entries, beside bare sqlite3, pymerkle and merkletools.

The two Merkle libraries are baselines, which `make perf` installs out of the way.

It needs about 1.5 GB in TMPDIR, which must be on a real disk for the appends to mean anything.
"""

import itertools
import random
import sqlite3
import tempfile
import time
import warnings
from pathlib import Path

from ledger import leaf_hash
from ledger.proofs import MemoryTree
from ledger.store import Log, open_database
from tests.perf.measure import best_of, report

LARGE, SMALL = 10**6, 10**4
FILLER_BYTES = 200  # of the million entries, to spare the disk
STATEMENT_BYTES = 3000  # about the size of a signed evaluation
BATCH = 256
CHANCE = random.Random(0)


def filler(count):
    """The same entries for every contender, in batches."""
    for start in range(0, count, SMALL):
        yield [b"%0*d" % (FILLER_BYTES, index) for index in range(start, start + SMALL)]


def append(log, entries):
    with log.transaction() as transaction:
        transaction.append(entries)


def filled_log(path, count):
    log = Log(open_database(path))
    for batch in filler(count):
        append(log, batch)
    return log


def microseconds(calls, work):
    """CPU time per call."""
    return best_of(3, lambda: [work() for _ in range(calls)], time.process_time) / calls * 1e6


def random_proof(prove, size, calls):
    return microseconds(calls, lambda: prove(CHANCE.randrange(1, size), size))


def against_bare_sqlite(folder, log):
    bare = sqlite3.connect(folder / "bare.db")
    bare.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE entries (position INTEGER PRIMARY KEY, data BLOB)"
    )

    def insert(entries):
        with bare:
            bare.executemany("INSERT INTO entries (data) VALUES (?)", zip(entries))

    for batch in filler(LARGE):
        insert(batch)
    for size, count, target in [
        (STATEMENT_BYTES, BATCH, 0.5),
        (FILLER_BYTES, BATCH, None),
        (STATEMENT_BYTES, 1, None),
    ]:
        batch = [CHANCE.randbytes(size) for _ in range(count)]
        # Wall time, since waiting for the disk is the point. Taking turns spreads any other load over both.
        seconds = [0, 0]
        for _, (side, write) in itertools.product(range(100), enumerate([lambda b: append(log, b), insert])):
            start = time.perf_counter()
            write(batch)
            seconds[side] += time.perf_counter() - start
        ours, peer = (100 * count / spent / 1000 for spent in seconds)
        report(f"Durable appends of {size} B by {count}, against sqlite3", ours, peer, "k/s", at_least=target)


def against_pymerkle(folder, log):
    from pymerkle import SqliteTree

    with SqliteTree(str(folder / "pymerkle.db")) as peer:
        for batch in filler(LARGE):
            peer.append_entries(batch)
        assert peer.get_root() == log.head().root  # which also warms its cache
        for name, ours, theirs, target in [
            ("Inclusion", log.inclusion_proof, peer.prove_inclusion, 1 / 50),
            ("Consistency", log.consistency_proof, peer.prove_consistency, 1 / 50),
        ]:
            times = random_proof(ours, LARGE, 1000), random_proof(theirs, LARGE, 10)
            report(f"{name} proof from disk, against pymerkle", *times, "µs", at_most=target)
        ours = microseconds(50, lambda: (append(log, [b"more"]), log.head()))
        theirs = microseconds(50, lambda: (peer.append_entry(b"more"), peer.get_root()))
        report("Append and new root on disk, against pymerkle", ours, theirs, "µs")


def against_merkletools():
    with warnings.catch_warnings(action="ignore"):  # it misses a SHA-3 package that it does not need
        from merkletools import MerkleTools

    leaves = [leaf_hash(entry) for batch in filler(LARGE) for entry in batch]
    tree, peer = MemoryTree(leaves), MerkleTools()
    peer.add_leaf([leaf.hex() for leaf in leaves])
    peer.make_tree()
    theirs = random_proof(lambda index, _: peer.get_proof(index), LARGE, 2000)
    report(
        "Inclusion proof in memory, against merkletools",
        random_proof(tree.inclusion_proof, LARGE, 2000),
        theirs,
        "µs",
    )
    ours = microseconds(2000, lambda: (tree.append(leaves[0]), tree.root()))
    theirs = microseconds(
        1, lambda: (peer.add_leaf(leaves[0].hex()), peer.make_tree(), peer.get_merkle_root())
    )
    report("Append and new root in memory, against merkletools", ours / 1000, theirs / 1000, "ms")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large, small = filled_log(folder / "large.db", LARGE), filled_log(folder / "small.db", SMALL)
        times = (
            random_proof(large.inclusion_proof, LARGE, 1000),
            random_proof(small.inclusion_proof, SMALL, 1000),
        )
        report("Inclusion proof from disk at 10^6, against 10^4", *times, "µs", at_most=2)
        against_pymerkle(folder, large)
        against_bare_sqlite(folder, large)
    against_merkletools()


if __name__ == "__main__":
    main()
