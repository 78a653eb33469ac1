"""What a reader without a token can make the server hold or do."""

import asyncio

from fastapi import FastAPI
from fastapi.testclient import TestClient

from evaluator.site.api import api_routes
from evaluator.site.served import Served
from tests.evaluator.site.support import client_of


def test_the_cache_holds_no_query(world):
    served, app = Served(world.home), FastAPI()
    app.include_router(api_routes(served))
    client = TestClient(app)
    for number in range(20):
        client.get("/api/v1/benchmarks", params={"junk": f"{number}{'x' * 10_000}"}).raise_for_status()
    assert 0 < len(repr(list(served._cache))) < 10_000


def test_the_cache_holds_only_so_many_documents(world, monkeypatch):
    monkeypatch.setattr("evaluator.site.served.CACHE_DOCUMENTS", 5)
    served = Served(world.home)
    for number in range(20):
        asyncio.run(served.get(number, lambda _: "{}"))
    assert list(served._cache) == [15, 16, 17, 18, 19]


def test_the_first_reader_does_not_wait_for_the_index(world, monkeypatch):
    world.add()
    client = client_of(world.home)
    monkeypatch.delattr("evaluator.site.index.Index.add")
    assert "parity" in client.get("/").text
