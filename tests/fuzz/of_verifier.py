"""Targets for what `verify` reads. Each gives its verdict, and asserts that a good one was deserved."""

import json
from functools import cache
from xml.etree import ElementTree

import msgspec
import rfc8785

import verify_cli.corroboration
import verify_cli.second_opinions  # noqa: F401 (loaded on demand, which would be too late for atheris to see)
from attest.badge import render_badge, shields_endpoint
from attest.encoding import canonical, pretty
from attest.errors import Unreadable
from attest.log_entries import split_unverified
from attest.signing import sign
from attest.trust import Trust
from ledger.tiles import MAX_ENTRY_BYTES
from tests.forge import Forge
from tests.fuzz import stories
from tests.fuzz.of_ledger import tiles_of
from tests.needs import ROOT
from verify_cli.badge import record_in
from verify_cli.log.audit import Options, audit_log
from verify_cli.log.report import sections
from verify_cli.log.source import Source
from verify_cli.render import Screen
from verify_cli.verification import verify_record

EVALUATOR = Forge(stories.EVALUATOR)
TRUSTED = [EVALUATOR.trust, Forge(stories.AUDITOR).trust]
AUTHENTIC = ("verified", "no-score")


def _verify(data, trusted=TRUSTED, others=()):
    verification = verify_record(data, trusted, others=others)
    assert verification.reason
    assert Screen().render(verification, "record.json").replace("\n", "").isprintable()
    json.dumps(verification.as_json())
    return verification


def record(data):
    verification = _verify(data)
    if verification.verdict in AUTHENTIC:
        # Ed25519 is deterministic, and we hold the key. The JSON is read and spelt by other people's code.
        entries = json.loads(record_in(data))["entries"]
        for entry in entries:
            signature = sign(rfc8785.dumps(entry["statement"]), EVALUATOR.statement_key)
            assert signature.sig == entry["signature"]["sig"], "a changed statement passed"
        assert verification.statement == entries[0]["statement"]
    elif verification.verdict == "undecided":
        assert _verify(data, []).verdict not in AUTHENTIC
    return verification.verdict


def records():
    files = stories.corpus_files("files", "keys", "signatures", "evidence")
    return [stories.Told(stories.of_records()[0]).record, *(data for data in files if len(data) < 20_000)]


def badge(data):
    verdict = record(data)
    if verdict in AUTHENTIC and (inside := record_in(data)) != data:
        shown = data.decode(json.detect_encoding(data))
        assert shown.split() == render_badge(inside).decode().split(), "a changed picture passed"
    return verdict


def badges():
    return [data for data in stories.corpus_files("badges") if len(data) < 20_000]


def trust_file(data):
    trust = Trust.parse(data)
    assert Trust.parse(pretty(trust.file)).fingerprint == trust.fingerprint
    verdict = _verify(_opened().record, [trust]).verdict
    if verdict in AUTHENTIC:
        assert trust.public_keys >= EVALUATOR.trust.public_keys, "a record passed under other keys"
    return verdict


def trust_files():
    return [path.read_bytes() for path in sorted((ROOT / "corpus/trust").iterdir())]


@cache
def _opened():
    return stories.Told(stories.of_second_opinions()[0])


def opening_file(data):
    verification = _verify(_opened().record, others=[data])
    assert "proves it false" not in verification.reason, "an edited opening convicted an honest evaluator"
    return verification.verdict


def opening_files():
    return _opened().others


def log_entry(data):
    _, payload, _ = split_unverified(data)
    assert rfc8785.dumps(json.loads(data)) == data and rfc8785.dumps(json.loads(payload)) == payload
    return "read"


def log_entries():
    return _opened().logs[stories.EVALUATOR].entries


def signed_record(data):
    told = stories.Told(data)
    verification = _verify(told.record, others=told.others)
    if verification.verdict in AUTHENTIC and not told.others:
        try:
            picture = render_badge(told.record)
        except Unreadable:
            assert verification.verdict != "verified", "a verified record has no badge"
        else:
            ElementTree.fromstring(picture)
            shields_endpoint(told.record)
    return verification.verdict


class _Served(Source):
    """A log in memory: `address` is its files."""

    def fetch(self, path):
        if path not in self.address:
            raise FileNotFoundError(path)
        return self.address[path]


def signed_log(data):
    log = stories.Told(data).logs[stories.EVALUATOR]
    if any(len(entry) > MAX_ENTRY_BYTES for entry in log.entries):
        raise stories.NoStory
    files = tiles_of(log.entries) | {"checkpoint": log.checkpoint().encode()}
    # As a stranger's log, it goes through every check and leaves nothing on disk.
    report = audit_log(_Served(files | {"trust.json": canonical(log.trust.file)}), [], Options())
    json.dumps(msgspec.to_builtins(report))
    for _, rows in sections(report):
        assert all(Screen().row(*row).replace("\n", "").isprintable() for row in rows)
    assert report.verdict != "verified"
    return "consistent" if "is consistent with" in report.reason else report.verdict
