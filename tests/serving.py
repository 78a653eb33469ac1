"""A real server for a World, on a free loopback port.

with serving(world) as server:
    server.http.get("/checkpoint")
    server.submit(world.repository()).expect(0)
"""

import json
import subprocess
import threading
import time
import tomllib
from contextlib import contextmanager
from functools import cache

import httpx
import tomli_w

from evaluator.home import Home
from evaluator.service.server import Server, listening
from tests.world import EVALUATOR, evaluator

PATIENCE_SECONDS = 180  # a bound for a broken test, far above any wait on a loaded machine


class Served:
    def __init__(self, world, url, process=None):
        self.world, self.url, self.process = world, url, process
        self.port = httpx.URL(url).port
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE_SECONDS)
        self.token = cache(self._new_token)

    def _new_token(self, name="team-a", *options):
        return self.world.evaluator("token", "add", name, *options).expect(0).out.strip()

    def bearer(self, *name_and_options):
        return {"Authorization": f"Bearer {self.token(*name_and_options)}"}

    def submit(self, repository, *options, benchmark="parity", token=None):
        """`evaluator submit --json` as team-a, which writes `world.record`."""
        assert self.world.sandbox
        where = (self.url, benchmark, repository, "-o", self.world.record)
        return evaluator("submit", *where, "--token", token or self.token(), "--json", *options)


def configure(world, **service):
    """Replace the [service] table of the settings."""
    path = world.home_path / "settings.toml"
    path.write_text(tomli_w.dumps({**tomllib.loads(path.read_text()), "service": service}))


@contextmanager
def serving(world, port=0, **service):
    """On a thread of this process, which saves its start-up time. Other keywords are [service] settings."""
    if service:
        configure(world, **service)
    home = Home(world.home_path)
    with listening(home, "127.0.0.1", port) as listener:
        server = Server(home, listener)
        thread = threading.Thread(target=server.serve_until_stopped, daemon=True)
        thread.start()
        served = Served(world, server.url)
        served.jobs = server.jobs
        try:
            with served.http:
                yield served
        finally:
            server.should_exit = True
            thread.join()
            home.engine.dispose()


@contextmanager
def serving_apart(world, port=0):
    """`evaluator serve` as a process, which a test may signal or kill."""
    with started(
        "serve", "--home", world.home_path, "--port", port, "--json", stdout=subprocess.PIPE
    ) as process:
        served = Served(world, json.loads(process.stdout.readline())["url"], process)
        with served.http:
            yield served


@contextmanager
def started(*arguments, **how):
    """An `evaluator` command as a process, which is killed if it outlives the block."""
    with subprocess.Popen([*EVALUATOR, *map(str, arguments)], text=True, **how) as process:
        try:
            yield process
        finally:
            process.kill()


def until(condition):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value
