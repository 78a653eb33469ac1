"""Fits `multiprocessing` to the sandbox, which has no named sockets, and under Landlock no /dev/shm.

This file is not imported. It is the job's `sitecustomize`, and has no say in isolation.
"""

# ruff: noqa: PTH108 (runs at every start of Python, so it loads as little as it can)
import _multiprocessing  # type: ignore[import-not-found]
import os
import sys

SEMAPHORE_BYTES = 64
FOLDER = os.environ.get("TMPDIR", ".")
_wrap_address = vars(_multiprocessing.SemLock)["_rebuild"]  # given no name, it opens nothing


def _attach(name: str, kind: int, maxvalue: int, value: int | None) -> "SemLock":
    import ctypes
    import mmap

    file = os.open(_path(name), os.O_RDWR | (0 if value is None else os.O_CREAT | os.O_EXCL), 0o600)
    try:
        os.ftruncate(file, SEMAPHORE_BYTES)
        libc = ctypes.CDLL(None)
        libc.mmap.restype = ctypes.c_ssize_t
        access, zero = mmap.PROT_READ | mmap.PROT_WRITE, ctypes.c_size_t(0)
        # Never unmapped, and not through mmap.mmap, which would hold a descriptor for every lock.
        address = libc.mmap(zero, ctypes.c_size_t(SEMAPHORE_BYTES), access, mmap.MAP_SHARED, file, zero)
    finally:
        os.close(file)
    if address == -1 or (value is not None and libc.sem_init(ctypes.c_void_p(address), 1, value)):
        raise OSError(f"cannot make the semaphore {name}")
    lock: SemLock = _wrap_address(SemLock, address, kind, maxvalue, None)
    lock.name = name
    return lock


class SemLock(_multiprocessing.SemLock):  # type: ignore[misc]
    """The native lock, on a semaphore in the temporary folder."""

    name: str | None = None

    def __new__(cls, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> "SemLock":
        lock = _attach(name, kind, maxvalue, value)
        if unlink:
            sem_unlink(name)
            lock.name = None
        return lock

    @classmethod
    def _rebuild(cls, handle: int, kind: int, maxvalue: int, name: str) -> "SemLock":
        return _attach(name, kind, maxvalue, None)


def sem_unlink(name: str) -> None:
    os.unlink(_path(name))


def _path(name: str) -> str:
    return f"{FOLDER}/sem.{name.lstrip('/')}"


def main() -> None:
    try:
        os.close(os.open("/dev/shm", os.O_RDONLY))
    except OSError:
        vars(_multiprocessing).update(SemLock=SemLock, sem_unlink=sem_unlink)
    if sys.version_info >= (3, 14):  # its default, the fork server, listens on a socket
        from multiprocessing import context

        context._default_context._default_context = context._concrete_contexts["spawn"]


if __name__ == "sitecustomize":
    main()
