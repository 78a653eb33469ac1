"""Writing that survives a crash, and scratch folders that do not."""

import errno
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def write(path: Path, chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    with path.open("xb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
    path.chmod(0o400)
    flush(path)
    return digest.hexdigest()


def flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def move_folder(origin: Path, target: Path) -> None:
    """For content-addressed folders: one that another process put there first will do."""
    try:
        origin.rename(target)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise


def link_or_copy(origin: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(origin, target, follow_symlinks=False)
    except OSError:  # not every file system has hard links
        shutil.copy(origin, target, follow_symlinks=False)


@contextmanager
def scratch_folder(area: Path) -> Iterator[Path]:
    """A new folder in `area` that goes when the block ends. Those that dead processes left go now."""
    # While the area is locked, no other process is between making its folder and locking it.
    with _locked(area):
        abandoned = [(path, lock) for path in area.iterdir() if (lock := _claim(path)) is not None]
        own = Path(tempfile.mkdtemp(dir=area))
        own_lock = _lock(own)
    try:
        for path, lock in abandoned:
            _discard(path, lock)
        yield own
    finally:
        _discard(own, own_lock)


def _lock(folder: Path, flags: int = 0) -> int:
    """The lock lasts until the descriptor is closed, or its process dies."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = _lock(folder)
    try:
        yield
    finally:
        os.close(descriptor)


def _claim(folder: Path) -> int | None:
    """Lock a staging folder, if no living process holds it."""
    with suppress(OSError):
        return _lock(folder, fcntl.LOCK_NB)
    return None


def _discard(folder: Path, lock: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.close(lock)
