"""Each limit ends a run under its own name, and no process outlives a run."""

import os
import signal
import socket
from dataclasses import replace

import pytest

from evaluator.errors import SubmissionFault
from evaluator.sandbox import cgroup, staging, watchdog
from tests.evaluator.sandbox.box import LIMITS, MIB, hung_up

# Leaves a process in a session of its own, and another that keeps changing its id. Both hold the pipe.
ESCAPE = """
import os, sys, time
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        time.sleep(60)
    for _ in range(2000):
        if os.fork():
            os._exit(0)
        os.setsid()
    time.sleep(60)
time.sleep(0.05)
os.write(int(sys.argv[1]), b"x")
time.sleep(float(sys.argv[2]))
"""


def ends_at(box, limit, code, **limits):
    with box.run(code, limits=replace(LIMITS, **limits)) as finished:
        assert finished.ending == limit, finished.log[-500:]
        with pytest.raises(SubmissionFault) as fault:
            finished.raise_for_failure()
        assert fault.value.code == limit
        return finished


def test_time_limit(box):
    code = "import os, signal; os.kill(os.getpid(), signal.SIGSTOP)"
    assert ends_at(box, "time-limit", code, seconds=0.2).seconds >= 0.2


def test_memory_limit_covers_the_whole_tree(box):
    code = """
        import os, time
        os.fork(), os.fork()
        held = b"x" * (30 * 2**20)
        time.sleep(60)
    """
    assert ends_at(box, "memory-limit", code, memory=80 * MIB).peak_memory > 60 * MIB


def test_address_space_and_pages_shared_by_forks_are_not_charged(box):
    code = """
        import mmap, os, time
        reserved = mmap.mmap(-1, 2**31, mmap.MAP_PRIVATE)
        held = b"x" * (40 * 2**20)
        os.fork(), os.fork()
        time.sleep(0.15)
    """
    assert box.printed(code, limits=replace(LIMITS, memory=100 * MIB)) == ""


@pytest.mark.parametrize(
    "start", ["os.fork() or time.sleep(60)", "threading.Thread(target=time.sleep, args=[60]).start()"]
)
def test_process_limit(box, start):
    code = f"import os, threading, time\nfor _ in range(40): {start}"
    ends_at(box, "process-limit", code, processes=10)


@pytest.mark.parametrize(
    "code",
    [
        "open(os.environ['OUT'] + '/big', 'wb').write(bytes(3 * 2**20))",
        "for i in range(9): open(os.environ['TMPDIR'] + f'/{i}', 'wb').write(bytes(2**19))",
        "held = [tempfile.TemporaryFile() for _ in range(9)]\n"
        "for fd in (f.fileno() for f in held): os.fstatvfs(fd).f_bfree and os.write(fd, bytes(2**19))\n"
        "time.sleep(60)",
        "os.mkdir(shut := os.environ['OUT'] + '/shut', 0o300)\n"
        "for i in range(9): open(f'{shut}/{i}', 'wb').write(bytes(2**19))",
        "while True: print('x' * 999)",
    ],
    ids=["one-file", "temporary", "deleted", "unreadable", "printing"],
)
def test_output_limit(box, code):
    finished = ends_at(box, "output-limit", f"import os, tempfile, time\n{code}", output=2 * MIB)
    assert len(finished.log) <= 64 * 1024


def test_shared_memory_counts_as_output_where_there_is_any(box):
    code = "for i in range(9): open(f'/dev/shm/{i}', 'wb').write(bytes(2**19))"
    if box.sandbox.name == "bubblewrap":
        ends_at(box, "output-limit", code, output=2 * MIB)
    else:
        assert box.succeeded({"shm": "os.open('/dev/shm', os.O_TMPFILE | os.O_WRONLY)"}) == []


def test_output_limit_counts_files(box, monkeypatch):
    monkeypatch.setattr(watchdog, "MAX_FILES", 50)
    ends_at(box, "output-limit", "import os\nfor i in range(60): open(os.environ['OUT'] + f'/{i}', 'w')")


def test_the_limits_are_reported_with_their_real_mechanism(box):
    with box.run("print(open('/proc/self/cgroup').read())") as finished:
        tree = "cgroup" if staging.PREFIX.encode() in finished.log else "watchdog"
    assert [(limit.name, limit.value, limit.mechanism) for limit in finished.enforced] == [
        ("time", 60_000, "watchdog"),
        ("memory", LIMITS.memory, tree),
        ("processes", LIMITS.processes, tree),
        ("output", LIMITS.output, "tmpfs" if box.sandbox.name == "bubblewrap" else "watchdog"),
    ]


def test_limits_hold_without_a_cgroup(box, monkeypatch):
    monkeypatch.setattr(cgroup, "_parent", lambda: None)
    finished = ends_at(box, "memory-limit", "import time; x = b'x' * 2**26; time.sleep(60)", memory=32 * MIB)
    assert finished.enforced[1].mechanism == "watchdog"


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_no_process_outlives_the_run(box, end):
    ours, theirs = os.pipe()
    with box.sandbox.start(
        box.job(ESCAPE, str(theirs), "0" if end == "exit" else "60", pass_fds=[theirs])
    ) as job:
        os.close(theirs)
        assert os.read(ours, 1) == b"x"
        if end == "kill":
            job.kill()
        assert job.wait().status == (0 if end == "exit" else 137)
        assert hung_up(ours)
    os.close(ours)


def test_no_process_outlives_a_killed_evaluator_and_its_staging_is_swept(box):
    ours, theirs = os.pipe()
    note = box.folder / "stage"
    if (evaluator := os.fork()) == 0:
        try:
            create = cgroup.create
            cgroup.create = lambda name, limits: note.write_text(name) and create(name, limits)
            with box.run(ESCAPE, str(theirs), "60", pass_fds=[theirs]):
                pass
        finally:
            os._exit(1)
    os.close(theirs)
    assert os.read(ours, 1) == b"x"
    stage = staging.area() / note.read_text()
    staging.sweep()
    assert stage.exists()

    os.kill(evaluator, signal.SIGKILL)
    os.waitpid(evaluator, 0)
    assert hung_up(ours, seconds=30)
    os.close(ours)
    staging.sweep()
    assert not stage.exists()
    assert (group := cgroup.named(stage.name)) is None or not group.memory.exists()


def test_a_job_that_gives_its_output_pipe_away_still_ends(box):
    ours, theirs = socket.socketpair()
    code = (
        "import socket, sys; socket.send_fds(socket.socket(fileno=int(sys.argv[1])), [b'x'], [1]); print(1)"
    )
    with ours, theirs:
        assert box.printed(code, str(theirs.fileno()), pass_fds=[theirs.fileno()]) == "1"
