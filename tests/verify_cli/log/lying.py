"""A published log that can lie in any way: rewrite, drop, fork, go back, or break its own rules."""

import copy
import shutil
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from attest.commitments import commit_to_findings
from attest.encoding import pretty
from attest.predicates.audits import Opening
from attest.predicates.benchmark import Policy
from attest.predicates.evaluation import Findings, Metric, Results
from attest.predicates.rounds import Freeze, Release, Retirement
from attest.selection import select_positions
from ledger.checkpoint import peek_unverified
from ledger.cosignature import cosign
from ledger.merkle import leaf_hash
from ledger.proofs import MemoryTree
from ledger.tiles import ENTRIES, TILE_HEIGHT, encode_bundle, tiles_added
from tests.forge import ITEMS, Forge, hexdigest, results
from tests.world import verify

SALT = bytes(32)


def write_tile(folder, tile, data):
    (folder / tile.path).parent.mkdir(parents=True, exist_ok=True)
    (folder / tile.path).write_bytes(data)


def hash_tile(tree, tile):
    return b"".join(tree.nodes([(tile.level * TILE_HEIGHT, position) for position in tile.positions]))


class LyingLog(Forge):
    def __init__(self, folder, **how):
        super().__init__(**how)
        self.folder = folder / "log"
        self.trust_path = folder / "trust.json"
        self.trust_path.write_bytes(pretty(self.trust.file))

    def publish(self, witnesses=()):
        """Replace all that is served."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        for tile in tiles_added(0, self.tree.size):
            entries = self.entries[tile.positions.start : tile.positions.stop]
            write_tile(
                self.folder,
                tile,
                encode_bundle(entries) if tile.level == ENTRIES else hash_tile(self.tree, tile),
            )
        note = self.checkpoint()
        note += "".join(str(cosign(peek_unverified(note).text, each, 1_800_000_000)) for each in witnesses)
        (self.folder / "checkpoint").write_bytes(note.encode())
        (self.folder / "trust.json").write_bytes(pretty(self.trust.file))
        return self.folder

    def look(self, *options):
        """Audit what was last published."""
        return verify("log", self.folder, "--trust", self.trust_path, "--json", *options)

    def audit(self, *options):
        self.publish()
        return self.look(*options)

    def branch(self):
        """The same evaluator, free to go on differently."""
        other = copy.copy(self)
        other.logged, other._last_attempt = dict(self.logged), dict(self._last_attempt)
        other.rewrite(self.entries)
        return other

    def rewrite(self, entries):
        self.entries = list(entries)
        self.tree = MemoryTree(map(leaf_hash, entries))

    def attempt(self, form, submitter="team-a", right=80):
        return self.evaluation(self.submission(form, submitter), results=results(right))

    def withholding(self, disclosure, **definition):
        return self.benchmark(policy=Policy(disclosure, 4), **definition)

    def withheld(self, submission, right=80, *, is_step=False, **changes):
        metric = Metric("accuracy", results(right).metrics[0].value, None, None, "withheld")
        step = Results(ITEMS, None, (metric,), (), None) if is_step else None
        commitment = commit_to_findings(SALT, Findings(None, results(right), None))
        return self.evaluation(submission, results=step, observed=None, withheld=commitment, **changes)

    def freeze(self, benchmark, **changes):
        usual = {"about": benchmark.id, "log_size": self.tree.size, "log_root": self.tree.root().hex()}
        return self.say(Freeze, **usual | changes)

    def release(self, evaluation, freeze, right=80, **changes):
        findings = Findings(None, results(right), None)
        return self.say(
            Release, about=evaluation.id, freeze=freeze.id, salt=SALT.hex(), findings=findings, **changes
        )

    def retire(self, form, **changes):
        return self.say(Retirement, about=form.id, salt=SALT.hex(), generator_salt=None, **changes)

    def open(self, evaluation, count, nonce="nonce", **changes):
        challenge = hexdigest(nonce)
        usual = {"about": evaluation.id, "release": None, "number": 1, "challenge": challenge, "spent": count}
        usual |= {"positions": select_positions(challenge, count, ITEMS), "digest": hexdigest("items")}
        return self.say(Opening, **usual | changes)


@contextmanager
def serving(folder, handler=SimpleHTTPRequestHandler):
    """A static host on loopback. Yields its address, and the paths that are asked for."""
    asked = []

    class Handler(handler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def log_request(self, *_):
            asked.append(self.path.lstrip("/"))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()
