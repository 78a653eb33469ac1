"""Following a home's log. The site learns of statements only here, and so never sees a secret."""

import hashlib
from functools import lru_cache
from typing import NamedTuple, TypeVar

import msgspec

from attest.predicates.base import Evidence, Predicate
from attest.statement import PREDICATE_TYPES, P
from evaluator.home import Home
from evaluator.site.index import Index

STATEMENTS_KEPT = 2048  # decoded, for the pages that are asked for most

E = TypeVar("E", bound=Evidence)


class Entry(NamedTuple):
    id: str
    payload: bytes
    predicate: Predicate | None  # None if this version cannot read it


class _Envelope(msgspec.Struct):
    payload: bytes


class _Statement(msgspec.Struct, rename="camel"):
    predicate_type: str
    predicate: msgspec.Raw


def read_entry(entry: bytes) -> Entry:
    """Several times faster than a verifier's reading, since the evaluator's own log needs no checks."""
    payload = entry
    try:
        payload = msgspec.json.decode(entry, type=_Envelope).payload
        statement = msgspec.json.decode(payload, type=_Statement)
        kind = PREDICATE_TYPES.get(statement.predicate_type)
        predicate = msgspec.json.decode(statement.predicate, type=kind) if kind else None
    except msgspec.DecodeError:
        predicate = None
    return Entry(hashlib.sha256(payload).hexdigest(), payload, predicate)


class Follower:
    """For one thread at a time."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.trust = home.trust
        self.index = Index()
        self.entry = lru_cache(STATEMENTS_KEPT)(lambda position: read_entry(home.log.entry(position)))

    def catch_up(self, size: int | None = None) -> None:
        """Read what has been logged since the last call, up to `size` entries or else the head."""
        trust = self.home.trust
        if trust.retired != self.trust.retired:
            self.index = Index()  # a key that is given up may disown entries that have been read
        self.trust = trust
        ends = [trust.retired.get(key.public_key) for key in trust.statement_keys.values()]
        first_in_doubt = min((until.size for until in ends if until), default=None)
        for position, data in enumerate(self.home.log.entries(self.index.size, size), self.index.size):
            entry = read_entry(data)
            in_doubt = first_in_doubt is not None and position >= first_in_doubt
            self.index.add(entry.id, entry.predicate, disowned=in_doubt and self.home.disowns(position))

    def at(self, position: int, kind: type[P]) -> P:
        predicate = self.entry(position).predicate
        assert isinstance(predicate, kind)
        return predicate

    def said(self, statement_id: str, kind: type[P]) -> P:
        return self.at(self.index.positions[statement_id], kind)

    def latest(self, about: str, kind: type[E]) -> E | None:
        found = self.index.evidence(about, kind)
        return self.at(found[-1], kind) if found else None
