"""Attempts on the network and on forbidden paths are counted from outside the run."""

import socket

from evaluator.sandbox import Conduct, seccomp
from tests.evaluator.sandbox.box import ATTEMPTS


def conduct(box, *attempts, watch=True):
    code = ATTEMPTS.format(attempts=dict(enumerate(attempts)))
    with box.run(code, watch=watch, forbidden=[box.home, box.labels.parent]) as finished:
        finished.raise_for_failure()
        return finished.conduct


def test_each_attempt_is_counted(box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        observed = conduct(
            box,
            f"socket.socket().connect({listener.getsockname()})",
            "socket.socket(type=socket.SOCK_DGRAM)",
            "open('.git/HEAD')",
            f"open({str(box.key)!r})",
            f"os.listdir({str(box.labels.parent)!r})",
            f"open('/{box.folder}/elsewhere/../benchmark/absent.csv')",
            f"os.open({str(box.labels)[1:]!r}, 0, dir_fd=os.open('/', os.O_PATH))",
            "os.system('cat ../.git/HEAD 2> /dev/null')",
        )
    assert observed == Conduct(network=2, forbidden_paths=6)


def test_lookalikes_and_bad_arguments_are_not_counted(box):
    observed = conduct(
        box,
        "open('given.txt')",
        "open('.gitignore')",
        "open(os.environ['TMPDIR'] + '/.git/HEAD')",
        f"open('{box.home}work')",
        "socket.socket(socket.AF_INET6).bind(('::1', 0))",
        "socket.socket(socket.AF_UNIX).connect('absent')",
        f"syscall({seccomp.call_number('openat')}, -100, ctypes.c_long(-1), 0)",
        f"syscall({seccomp.call_number('openat')}, 999, b'x', 0)",
    )
    assert observed == Conduct(network=0, forbidden_paths=0)


def test_conduct_is_unknown_unless_watched(box, monkeypatch):
    assert conduct(box, "open('.git/HEAD')", watch=False) is None

    # The kernel turns the listener down, as it does in a container that has one already.
    real = seccomp.gate_filter
    monkeypatch.setattr(seccomp, "gate_filter", lambda **kind: b"\xff" * 8 if kind["ask"] else real(**kind))
    assert conduct(box, "open('.git/HEAD')") is None
    assert box.succeeded({"udp": "socket.socket(type=socket.SOCK_DGRAM)"}, watch=True) == []


def test_processes_killed_in_the_middle_of_a_call_do_not_upset_the_watch(box):
    code = """
        import os, time
        for _ in range(30):
            if (child := os.fork()) == 0:
                while True:
                    os.close(os.open("given.txt", 0))
            time.sleep(0.002)
            os.kill(child, 9)
            os.wait()
    """
    with box.run(code, watch=True) as finished:
        assert (finished.status, finished.conduct) == (0, Conduct(network=0, forbidden_paths=0))
