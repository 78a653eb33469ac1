"""What the submission tests share: a place to prepare in, loopback servers, and home-made packages."""

import hashlib
import io
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evaluator.errors import Refusal
from evaluator.progress import Progress
from evaluator.sandbox import Inside, Job, Limits
from evaluator.store import Store
from evaluator.submission import Request, prepare
from tests import repos

MANIFEST = 'command = ["python", "predict.py"]\n'


class Desk(Progress):
    """A store, a repository, a package index, the warnings given, and a file that must never appear."""

    def __init__(self, folder, sandbox):
        self.folder, self.sandbox = folder, sandbox
        self.store = Store(folder / "home" / "store")
        self.repo, self.index, self.canary = folder / "repo", folder / "index", folder / "canary"
        self.warnings = []
        self.offered = {}

    def warn(self, message):
        self.warnings.append(message)

    def commit(self, files=None, manifest=""):
        return repos.commit(self.repo, {"submission.toml": MANIFEST + manifest, **(files or {})})

    def prepare(self, repository=None, **options):
        request = Request(str(repository or self.repo), **options)
        return prepare(request, self.store, self.sandbox, self, prepared_environments=self.offered)

    def refusal(self, repository=None, **options):
        with pytest.raises(Refusal) as caught:
            self.prepare(repository, **options)
        assert len(str(caught.value).splitlines()) <= 2
        return str(caught.value)

    def files(self, key):
        root = self.store.tree(key).path
        paths = (path for path in root.rglob("*") if path.is_file() and not path.is_symlink())
        return {str(path.relative_to(root)): path.read_bytes() for path in paths}

    def run(self, candidate, *command):
        packages = self.store.tree(candidate.packages_tree).path
        job = Job(command, {}, Inside("output"), Limits(60, 1 << 30), packages=packages)
        with self.sandbox.run(job) as finished:
            finished.raise_for_failure()
            return finished.log.decode().strip()

    @property
    def touch_canary(self):
        """A line of Python that leaves the canary, unless it runs in the sandbox."""
        return f"import os; os.system('touch {self.canary} 2>/dev/null')\n"

    def publish(self, file):
        """Put a wheel or source archive in the index, and return its hash."""
        name, content = file
        project = repos.write(self.index / name.split("-")[0].replace("_", "-"), {name: content})
        links = (f'<a href="{path.name}">{path.name}</a>' for path in project.glob("*-*"))
        (project / "index.html").write_text("\n".join(links))
        return "sha256:" + hashlib.sha256(content).hexdigest()


def wheel_files(name, version, files=None, requires=(), tag="py3-none-any", entry_points=""):
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        **(files or {f"{name}.py": f"VERSION = {version!r}\n"}),
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {need}\n" for need in requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/entry_points.txt": entry_points,
    }
    return {**files, f"{info}/RECORD": "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])}


def wheel(name, version, files=None, *, tag="py3-none-any", **details):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in wheel_files(name, version, files, tag=tag, **details).items():
            archive.writestr(path, text)
    return f"{name}-{version}-{tag}.whl", content.getvalue()


def source_project(name, version, prelude="", requires=()):
    """A project that is its own build back end. `prelude` runs whenever any part of a build does."""
    wheel_name, content = wheel(name, version, {f"{name}.py": "BUILT = True\n"})
    build = (
        "def build_wheel(folder, *args, **kwargs):\n"
        f"    open(folder + '/{wheel_name}', 'wb').write({content!r})\n"
        f"    return {wheel_name!r}\n"
        "build_editable = build_wheel\n"
    )
    system = f'[build-system]\nrequires = {list(requires)}\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    return {"pyproject.toml": system, "backend.py": prelude + build}


def sdist(name, version, **details):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, text in source_project(name, version, **details).items():
            member = tarfile.TarInfo(f"{name}-{version}/{path}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return f"{name}-{version}.tar.gz", content.getvalue()


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        self.server.requests.append(self.path)

    def do_GET(self):
        self.respond()

    def do_HEAD(self):
        self.respond()

    def do_POST(self):
        self.respond()

    def respond(self):
        """Serve the files of a folder, unless a subclass knows better."""
        getattr(super(), f"do_{self.command}")()

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


@contextmanager
def serving(handler):
    """A server on loopback, with its `url` and the `requests` that it has answered."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
