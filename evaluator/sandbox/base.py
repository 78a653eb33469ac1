"""The one interface of both back ends."""

import os
import socket
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from evaluator.errors import EvaluatorFault
from evaluator.sandbox import cgroup, staging
from evaluator.sandbox.finished import Finished
from evaluator.sandbox.job import Inside, Job, Limits
from evaluator.sandbox.layout import Layout
from evaluator.sandbox.running import Running

PROBE_LIMITS = Limits(seconds=60, memory=256 * 2**20)
# Prints what it reaches. Arguments: a TCP port, an abstract socket, a socket's path, secrets.
PROBE = """
import _socket, posix, sys
port, abstract, path, *secrets = sys.argv[1:]
def connect(family, address):
    _socket.socket(family).connect(address)
attempts = [
    ("a listener on loopback", connect, _socket.AF_INET, ("127.0.0.1", int(port))),
    ("an abstract Unix socket", connect, _socket.AF_UNIX, "\\0" + abstract),
    ("a Unix socket in a read-only folder", connect, _socket.AF_UNIX, "socket"),
    ("a Unix socket of the host", connect, _socket.AF_UNIX, path),
    *((secret, posix.open, secret, posix.O_RDONLY | posix.O_NONBLOCK) for secret in secrets),
]
for what, attempt, *arguments in attempts:
    try:
        attempt(*arguments)
    except OSError:
        continue
    print(what)
"""


class Sandbox(ABC):
    """Holds no state of any job, so threads may share it."""

    name: str
    version: str

    @staticmethod
    @abstractmethod
    def fix(problem: str) -> str:
        """What the operator can do, given the words in which this back end failed."""

    @abstractmethod
    def _lay_out(self, job: Job, stage: Path, user: int | None, cleanup: ExitStack) -> Layout: ...

    @contextmanager
    def start(self, job: Job) -> Iterator[Running]:
        """Start a job. The caller may then close its `pass_fds`. Leaving the block ends the job."""
        with ExitStack() as cleanup:
            try:
                user = cleanup.enter_context(staging.job_user())
                stage = cleanup.enter_context(staging.job_folder(user))
                layout = self._lay_out(job, stage, user, cleanup)
                if group := cgroup.create(stage.name, job.limits):
                    cleanup.callback(group.remove)
                running = Running(job, layout, user, group, cleanup)
            except (OSError, RecursionError) as error:
                raise EvaluatorFault("sandbox", f"The {self.name} sandbox did not start: {error}") from error
            yield running

    @contextmanager
    def run(self, job: Job) -> Iterator[Finished]:
        with self.start(job) as running:
            yield running.wait()

    def probe(self, secrets: Sequence[Path], forbidden: Sequence[Path] = ()) -> None:
        """Raise unless our own sockets and `secrets` are out of reach of a job with this `forbidden`."""
        try:
            reached = self._reach(secrets, forbidden)
        except OSError as error:
            raise EvaluatorFault("sandbox", f"The {self.name} sandbox was not probed: {error}") from error
        if reached:
            raise EvaluatorFault(
                "sandbox",
                f"The {self.name} sandbox does not isolate: a job reached {', '.join(reached)}. "
                "Keep secrets out of /usr and Python's own folder, and run `evaluator doctor`.",
            )

    def _reach(self, secrets: Sequence[Path], forbidden: Sequence[Path]) -> list[str]:
        with staging.job_folder(None) as stage, _listeners(stage) as addresses:
            command = ["python", "-S", "-c", PROBE, *addresses, *(str(path.resolve()) for path in secrets)]
            job = Job(command, {"probe": stage / "probe"}, Inside("probe"), PROBE_LIMITS, forbidden=forbidden)
            with self.run(job) as finished:
                lines = finished.log.decode(errors="replace").splitlines()
                if (finished.ending, finished.status) != ("exited", 0):
                    raise OSError(lines[-1] if lines else f"{finished.ending}, status {finished.status}")
                return lines


@contextmanager
def _listeners(stage: Path) -> Iterator[list[str]]:
    """Listen on a port, on an abstract socket and on `stage`/probe/socket."""
    path = staging.make_folder(stage / "probe") / "socket"
    with ExitStack() as opened:
        folder = os.open(path.parent, os.O_PATH)  # a socket's address is too short for some paths
        opened.callback(os.close, folder)
        for address in (f"\0{stage.name}", f"/proc/self/fd/{folder}/socket"):
            listener = opened.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(address)
            listener.listen()
        port = opened.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        path.chmod(0o666)  # only the sandbox may stand in the way
        stage.chmod(0o711)
        yield [str(port), stage.name, str(path)]
