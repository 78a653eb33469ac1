"""What a reader without a token can make the server hold."""

from fastapi import FastAPI
from fastapi.testclient import TestClient

from evaluator.site.api import api_routes
from evaluator.site.served import Served


def test_the_cache_holds_no_query(world):
    served, app = Served(world.home), FastAPI()
    app.include_router(api_routes(served))
    client = TestClient(app)
    for number in range(20):
        client.get("/api/v1/benchmarks", params={"junk": f"{number}{'x' * 10_000}"}).raise_for_status()
    assert 0 < len(repr(list(served._cache))) < 10_000
