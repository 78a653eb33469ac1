"""A throwaway PostgreSQL server, reachable only through a socket in a temporary folder.

Import the fixtures `postgres_server` and `postgres_url` into a conftest.py. Each pytest process starts
its own server, and each test gets an empty database on it.
"""

import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests import needs


class Server:
    def __init__(self, folder, data):
        self._psycopg = needs.module("psycopg")
        self._programs = _programs()
        self._folder = folder
        self._data = data
        self._account = _account()
        self._names = (f"test{number}" for number in itertools.count())

    def create(self):
        if self._account:
            for path in (self._folder, self._data):
                os.chown(path, self._account["user"], self._account["group"])
        options = ["--username=test", "--auth=trust", "--encoding=UTF8", "--locale=C", "--wal-segsize=1"]
        self._run("initdb", "--no-sync", *options)

    def start(self):
        # Tests kill processes, not the machine, so the kernel's cache is as good as the disk.
        options = f"-c listen_addresses= -c shared_buffers=16MB -c fsync=off -k {self._folder}"
        self._run("pg_ctl", "start", "--wait", "--log", self._folder / "server.log", "-o", options)

    def stop(self, check=True):
        """Stop as in a crash, with no shutdown checkpoint."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate", check=check)

    def new_database(self):
        name = next(self._names)
        with self._psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://test@/{name}?host={self._folder}"

    def _run(self, program, *arguments, check=True):
        command = [self._programs / program, "-D", self._data, *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._account)
        assert not check or done.returncode == 0, done.stdout + done.stderr


@contextmanager
def running_server(data=None):
    """A server whose files are in the empty folder `data`, by default a temporary one."""
    # Not under pytest's tmp_path: that is closed to other users, and too long for a socket's name.
    with tempfile.TemporaryDirectory(prefix="pg-", dir="/tmp") as name:
        folder = Path(name)
        data = data or folder / "data"
        data.mkdir(exist_ok=True)
        server = Server(folder, data)
        server.create()
        server.start()
        try:
            yield server
        finally:
            server.stop(check=False)


@pytest.fixture(scope="session")
def postgres_server():
    with running_server() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    return postgres_server.new_database()


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = shutil.which("initdb") or (debian and debian[-1]) or needs.absent("PostgreSQL is not installed")
    return Path(initdb).resolve().parent


def _account():
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
