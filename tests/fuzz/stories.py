"""Statements that are signed and logged after they were changed, so that nonsense gets past the signatures.

A story is JSON: `log` lists predicates in order, and `records` lists positions in it. The first record is the
one to verify, and the rest go `--with` it. "@3" stands for the id of the statement at position 3, and
"@derived" for whichever digest its field should hold, so one change does not break every citation.
"""

import hashlib
import json
from contextlib import suppress
from functools import cache

import msgspec

from attest import opening, transcript
from attest.commitments import commit_to_findings, experiment_id
from attest.encoding import canonical, digest, read_json
from attest.envelope import log_entry
from attest.errors import Unreadable
from attest.items import Item, item_leaf
from attest.predicates import instrument, statistics
from attest.predicates.audits import Demand, Rerun
from attest.predicates.base import Setting
from attest.predicates.benchmark import Policy
from attest.predicates.evaluation import Transcript
from attest.predicates.rounds import Release, Retirement
from attest.predicates.standing import KeyChange
from attest.record import MEDIA_TYPE
from attest.selection import select_positions
from attest.signing import sign
from attest.statement import PREDICATE_TYPES, STATEMENT_TYPE, subjects
from corpus.generator import audits, kit
from ledger.encoding import b64encode
from ledger.merkle import leaf_hash
from ledger.proofs import MemoryTree
from tests.forge import ITEMS, Forge, results, signer
from tests.needs import ROOT

EVALUATOR, AUDITOR = kit.ORIGIN, f"auditor.{kit.ORIGIN}"
DERIVED = "@derived"
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, msgspec.ValidationError)


class NoStory(Exception):
    """The change broke the story's own frame, so there is nothing to sign."""


class Told:
    """A story, signed."""

    def __init__(self, data):
        self.logs = {name: Forge(name) for name in (EVALUATOR, AUDITOR)}
        self._signed, self._ids = [], {}
        try:
            self._story = read_json(data)
            for said in self._story["log"]:
                self._say(said["kind"], self._cite(said["predicate"]))
            self.record, *self.others = map(self._file, self._story["records"])
        except (Unreadable, *_MISSHAPEN) as error:
            raise NoStory from error

    def _cite(self, value):
        if isinstance(value, dict):
            return {key: self._cite(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._cite(each) for each in value]
        return self._ids.get(value, value)

    def _say(self, kind, fields):
        log = self.logs[AUDITOR if fields.get("evaluator") == AUDITOR else EVALUATOR]
        raw = {"_type": STATEMENT_TYPE, "predicateType": f"urn:evalrecord:{kind}:v1", "predicate": fields}
        for name in [name for name, value in fields.items() if value == DERIVED]:
            with suppress(*_MISSHAPEN):
                fields[name] = self._derive(name, fields, log)
        with suppress(*_MISSHAPEN):
            if kind == "evaluation":
                raw["subject"] = self._statement(fields["submission"])["subject"]
            else:
                raw["subject"] = subjects(
                    msgspec.convert(fields, PREDICATE_TYPES[raw["predicateType"]]), fields
                )
        payload = canonical(raw)
        signature = sign(payload, log.statement_key)
        self._ids[f"@{len(self._signed)}"] = hashlib.sha256(payload).hexdigest()
        self._signed.append((log, {"statement": raw, "signature": signature, "index": log.tree.size}))
        log.entries.append(log_entry(payload, signature))
        log.tree.append(leaf_hash(log.entries[-1]))

    def _statement(self, statement_id):
        return self._signed[list(self._ids.values()).index(statement_id)][1]["statement"]

    def _derive(self, name, fields, log):
        if name == "log_root":
            return log.tree.root().hex()
        if name == "digest":
            return digest(self._story["revealed"])
        if name == "withheld":
            releases = (said["predicate"] for said in self._story["log"] if said["kind"] == "release")
            [release, *_] = (each for each in releases if each["about"] == f"@{len(self._signed)}")
            return commit_to_findings(bytes.fromhex(release["salt"]), release["findings"])
        if "about" in fields:
            return self._statement(fields["about"])["predicate"]["experiment"]
        form, submission = (self._statement(fields[cited])["predicate"] for cited in ("form", "submission"))
        return experiment_id(self._statement(form["benchmark"])["predicate"]["definition"], form, submission)

    def _file(self, positions):
        chosen = [self._signed[position] for position in positions]
        entries = [
            entry | {"proof": list(map(b64encode, log.tree.inclusion_proof(entry["index"])))}
            for log, entry in chosen
        ]
        record = {"mediaType": MEDIA_TYPE, "entries": entries, "checkpoint": chosen[0][0].checkpoint()}
        if "revealed" in self._story and ":opening:" in entries[0]["statement"]["predicateType"]:
            return canonical(
                {"mediaType": opening.MEDIA_TYPE, "record": record, "revealed": self._story["revealed"]}
            )
        return canonical(record)


def story_of(statements, records, **more):
    """The story that gives these statements again."""
    places = {digest(raw): f"@{position}" for position, raw in enumerate(statements)}
    kinds = [raw["predicateType"].split(":")[2] for raw in statements]
    derived = {"experiment", "log_root", *(["digest"] if "revealed" in more else [])}
    released = {
        raw["predicate"]["about"] for raw, kind in zip(statements, kinds, strict=True) if kind == "release"
    }
    log = []
    for raw, kind in zip(statements, kinds, strict=True):
        names = derived | ({"withheld"} if digest(raw) in released else set())
        if kind == "reproduction" and raw["predicate"]["about"] not in places:
            names = set()
        fields = {name: DERIVED if name in names else value for name, value in raw["predicate"].items()}
        log.append({"kind": kind, "predicate": fields})
    text = canonical({"log": log, "records": records, **more}).decode()
    for statement_id, place in places.items():
        text = text.replace(statement_id, place)
    return text.encode()


@cache
def corpus_files(*parts, verdicts=("verified", "no-score", "rejected", "unreadable", "undecided")):
    cases = json.loads((ROOT / "corpus/index.json").read_text())["cases"]
    wanted = (c for c in cases if c["name"].startswith(parts) and c["verdict"] in verdicts)
    return [(ROOT / "corpus" / file).read_bytes() for file in sorted({case["file"] for case in wanted})]


@cache
def of_records():
    return [_every_kind(), *map(_retold, _sound_records())]


def _sound_records():
    return corpus_files("stories", "results", "evidence", "audits", verdicts=("verified", "no-score"))


def _retold(record):
    entries = [
        each for each in json.loads(record)["entries"] if "evalrecord" in each["statement"]["predicateType"]
    ]
    in_order = sorted(entries, key=lambda entry: entry["index"])
    return story_of([entry["statement"] for entry in in_order], [list(map(in_order.index, entries))])


def _story(forges, records, **more):
    statements = [statement.raw for forge in forges for _, statement, _ in forge.logged.values()]
    places = [[statements.index(each["statement"]) for each in json.loads(r)["entries"]] for r in records]
    return story_of(statements, places, **more)


@cache
def of_logs():
    return [_every_kind(), _round(kit.SEALED), _round(kit.LADDER), *map(_retold, _sound_records()[::4])]


def _every_kind():
    forge = Forge(EVALUATOR)
    form = forge.form(forge.benchmark(policy=Policy("exact", 4, None, 3, 86_400)))
    aborted = forge.evaluation(forge.submission(form), outcome="aborted", failure="worker", observed=None)
    scored = forge.evaluation(forge.submission(form, aborted=1, declared=(Setting("temperature", "0.2"),)))
    rate = instrument.ErrorRate(
        1, 100, "0.0100", "0.0018", "0.0545", "wilson", instrument.SolutionCounts(9, 1, 1)
    )
    prompts = instrument.Prompts(0, 0, 5, 9, 30)
    audit = forge.say(
        instrument.GraderAudit, about=form.id, false_accepts=rate, false_rejects=rate, prompts=prompts
    )
    histogram = statistics.Histogram("0", "1", (40, 60), 0, "0.5500")
    figures = forge.say(
        statistics.Statistics,
        about=form.id,
        submissions=1,
        submitters=1,
        difficulty=histogram,
        discrimination=histogram,
        alpha="0.9000",
        agreement=statistics.Agreement(1, 1, 0, "1.0000"),
        dimensionality=statistics.Dimensionality(1, ("9.0", "1.0"), ("2.0", "1.5"), 100, 50, 0, "pearson"),
        drift=statistics.Drift(100, "0.3000", "0.2000", "0.5000"),
    )
    opened = audits.opening(forge, scored)
    kit.Evaluator.retract(forge, aborted)
    retirement = forge.say(Retirement, about=form.id, salt=kit.SALT, generator_salt=None)
    forge.say(KeyChange, statement_key=str(signer(EVALUATOR, "next").verifier), log_key=None, stolen=False)
    return _story([forge], [forge.record(scored, audit, figures, opened, retirement)])


def _round(policy):
    forge = Forge(EVALUATOR)
    benchmark = forge.benchmark(policy=policy)
    form = forge.form(benchmark)
    withheld = {"results": None, "observed": None, "withheld": kit.SALT}
    first = forge.evaluation(
        forge.submission(form), **withheld | {"results": kit.STEP if policy is kit.LADDER else None}
    )
    forge.evaluation(forge.submission(form), **withheld, standing=first.id if policy is kit.LADDER else None)
    forge.submission(form, "team-b")
    freeze = kit.Evaluator.freeze(forge, benchmark)
    release = forge.say(Release, about=first.id, freeze=freeze.id, salt=kit.SALT, findings=kit.FINDINGS)
    return _story([forge], [forge.record(first, freeze, release)])


@cache
def of_second_opinions():
    """A record, with each sort of file that may go `--with` it. The first is an opening."""
    forge = Forge(EVALUATOR)
    items_root, signed, revealed = _opened_items()
    found = msgspec.structs.replace(results(), transcript=signed)

    def run(by):
        return by.evaluation(by.submission(by.form(by.benchmark(), items_root=items_root)), results=found)

    scored = run(forge)
    opened = audits.opening(forge, scored, 2)
    own = [forge.record(scored), forge.record(opened)]
    stories = [_story([forge], own, revealed=revealed)]

    spot_check = msgspec.structs.replace(
        audits.CLEAN, keyid=forge.logged[opened.id][2].keyid, opening=opened.id
    )
    checks = (
        {"rerun": Rerun("reproduced", None, found, regenerated=False), "conditions": audits.SANDBOX},
        {"demand": Demand("a nonce", 2), "spot_check": spot_check},
    )
    for check in (*checks, None):
        auditor = Forge(AUDITOR)
        about = {"about": scored.id, "audited": EVALUATOR}
        said = audits.reproduction(auditor, "agrees", **about, **check) if check else run(auditor)
        stories.append(_story([forge, auditor], [own[0], auditor.record(said)]))
    return stories


def _opened_items():
    salt, positions = bytes.fromhex(kit.SALT), select_positions(kit.SALT, 2, ITEMS)
    items = [Item(str(number), '{"text":"a"}', "yes") for number in range(ITEMS)]
    tree = MemoryTree(item_leaf(salt, item) for item in items)
    right = [int(number < 80) for number in range(ITEMS)]
    root, paths = transcript.build((transcript.leaf(salt, ["yes"], each) for each in right), positions)
    opened = tuple(
        opening.OpenedItem(
            items[at],
            kit.SALT,
            tuple(node.hex() for node in tree.inclusion_proof(at)),
            ("yes",),
            right[at],
            kit.SALT,
            tuple((node.hash.hex(), node.sum) for node in paths[at]),
        )
        for at in positions
    )
    return tree.root().hex(), Transcript(root.hash.hex(), root.sum), opening.Revealed(False, opened)
