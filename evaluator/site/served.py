"""The site as a server holds it: up to date with the log at every request, and cached until the log grows."""

import hashlib
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool

from evaluator.home import Home
from evaluator.site.follower import Follower

CACHE_BYTES = 32 * 2**20
CACHE_SECONDS = 30  # a cosignature changes a record without adding an entry

Make = Callable[[Follower], bytes | str]


class Document(NamedTuple):
    body: bytes
    etag: str
    log_size: int
    expires: float

    @classmethod
    def of(cls, body: bytes, log_size: int = 0) -> "Document":
        return cls(
            body, f'"{hashlib.sha256(body).hexdigest()[:32]}"', log_size, time.monotonic() + CACHE_SECONDS
        )


class Served:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._follower = Follower(home)
        self._lock = threading.Lock()
        self._cache: OrderedDict[Hashable, Document] = OrderedDict()
        self._cached_bytes = 0

    async def get(self, key: Hashable | None, make: Make) -> Document:
        """What `make` gives for the log as it is now. With no key it is made afresh."""
        return await run_in_threadpool(self._get, key, make)

    def _get(self, key: Hashable | None, make: Make) -> Document:
        size = self._home.log.head().size
        if document := self._cached(key, size):
            return document
        with self._lock:
            if document := self._cached(key, size):
                return document
            self._follower.catch_up()
            made = make(self._follower)
            document = Document.of(
                made.encode() if isinstance(made, str) else made, self._follower.index.size
            )
            if key is not None:
                self._keep(key, document)
            return document

    def _cached(self, key: Hashable | None, size: int) -> Document | None:
        document = self._cache.get(key)
        return (
            document
            if document and document.log_size >= size and time.monotonic() < document.expires
            else None
        )

    def _keep(self, key: Hashable, document: Document) -> None:
        if stale := self._cache.pop(key, None):
            self._cached_bytes -= len(stale.body)
        self._cache[key] = document
        self._cached_bytes += len(document.body)
        while self._cached_bytes > CACHE_BYTES:
            self._cached_bytes -= len(self._cache.popitem(last=False)[1].body)
