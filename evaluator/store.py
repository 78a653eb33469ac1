"""The home's content-addressed store of blobs and read-only trees.

    blobs/ab/ab12...        named by the SHA-256 of the content
    trees/KEY/listing       a line per file: kind, digest, size, path. KEY is the listing's SHA-256
    trees/KEY/summary.json  what `Tree` reports, so that a look-up need not read the listing
    trees/KEY/files/        the tree itself
    memos/                  which tree a piece of work gave; losing a memo costs only time
    staging/                work in progress, each folder locked by its process

Everything is written in staging, flushed, then renamed into place. A crash therefore leaves an object whole
or absent, and processes that store the same content at once all succeed.
"""

import errno
import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from attest.dirhash import dir_hash
from evaluator.errors import Refusal
from evaluator.progress import Progress

CHUNK_BYTES = 1 << 20
MAX_FOLDER_ENTRIES = 1_000_000
MAX_FOLDER_DEPTH = 64
LITTER = frozenset({".git", ".hg", ".svn", ".cache", ".ipynb_checkpoints", ".DS_Store", "__pycache__"})

_FILE, _PROGRAM, _LINK = b"file", b"program", b"link"
_THREADS = 4  # hashing and flushing both release the interpreter's lock


@dataclass(frozen=True)
class Tree:
    key: str  # its name in the store. Unlike `dir_hash`, it tells programs, links and plain files apart
    path: Path
    dir_hash: str  # a symbolic link counts as a file that holds its target
    files: int
    bytes: int


class _Entry(NamedTuple):
    kind: bytes
    digest: str
    size: int


class _Stamp(NamedTuple):
    """What changes when a file does. A program can set back the modification time, but not `changed_ns`."""

    device: int
    inode: int
    mode: int
    size: int
    modified_ns: int
    changed_ns: int


_Listing = dict[bytes, _Entry]


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        for part in ("blobs", "trees", "memos", "staging"):
            (self.root / part).mkdir(parents=True, exist_ok=True)

    def put(self, chunks: Iterable[bytes]) -> str:
        with self.staging() as folder:
            digest = _write(folder / "blob", chunks)
            path = self._blob(digest)
            path.parent.mkdir(exist_ok=True)
            (folder / "blob").replace(path)
        _flush(path.parent, path.parent.parent)
        return digest

    def open(self, digest: str) -> BinaryIO:
        return self._blob(digest).open("rb")

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder on the store's file system. Unless it is kept, it goes when the block ends."""
        area = self.root / "staging"
        # While the area is locked, no other process is between making its folder and locking it.
        with _locked(area):
            abandoned = [(path, lock) for path in area.iterdir() if (lock := _claim(path)) is not None]
            own = Path(tempfile.mkdtemp(dir=area))
            own_lock = _lock(own)
        try:
            for path, lock in abandoned:
                _discard(path, lock)
            (own / "files").mkdir()
            yield own / "files"
        finally:
            _discard(own, own_lock)

    def keep(self, folder: Path, over: Tree | None = None) -> Tree:
        """Make a staging folder a stored tree, with each file of `over` that it lacks. Empty folders go."""
        shared: _Listing = {}
        if over:
            for name, entry in self._listing(over.key).items():
                if not os.path.lexists(folder / os.fsdecode(name)):
                    _share(over.path, folder, name)
                    shared[name] = entry
        return self._keep(folder, shared)

    def tree(self, key: str) -> Tree:
        """Raises FileNotFoundError if the store does not hold it."""
        home = self.root / "trees" / key
        summary = msgspec.json.decode((home / "summary.json").read_bytes(), type=tuple[str, int, int])
        return Tree(key, home / "files", *summary)

    def copy_tree(self, source: Path, progress: Progress) -> Tree:
        """Store what `files_in` finds. Files unchanged since the last call are neither read nor copied."""
        stamps = _stamps(source)
        memo = f"folder {source.resolve()}"
        earlier, earlier_stamps = self._recall(memo)
        if earlier and earlier_stamps == stamps:
            return earlier
        settled = _wait_for_next_tick(stamps.values())
        with self.staging() as folder:
            known: _Listing = {}
            for name, entry in self._listing(earlier.key).items() if earlier else ():
                if earlier and name in stamps and earlier_stamps.get(name) == stamps[name]:
                    _share(earlier.path, folder, name)
                    known[name] = entry
            fresh = {name: stamp for name, stamp in stamps.items() if name not in known}
            with progress.step(f"Storing {source.name}", sum(s.size for s in fresh.values())) as advance:
                for name, stamp in fresh.items():
                    known[name] = _copy(source, folder, name, stamp, advance)
            if _stamps(source) != stamps:
                raise Refusal(f"{source} changed while it was read. Try again when nothing writes to it.")
            tree = self._keep(folder, known)
        if settled:
            self._remember(memo, tree, stamps)
        return tree

    def cached(self, recipe: str, make: Callable[[], Tree]) -> Tree:
        """The tree that `make` gave for this recipe before, or else gives now."""
        tree, _ = self._recall(recipe)
        if tree is None:
            tree = make()
            self._remember(recipe, tree, {})
        return tree

    def problems(self) -> Iterator[str]:
        """Hash everything again, and say what is no longer as it was stored."""
        for path in sorted((self.root / "blobs").glob("*/*")):
            try:
                if _describe(path).digest != path.name:
                    yield f"blob {path.name}: the content has changed"
            except (OSError, Refusal) as error:
                yield f"blob {path.name}: cannot be read: {error}"
        for path in sorted((self.root / "trees").iterdir()):
            try:
                yield from (f"tree {path.name}: {problem}" for problem in self._tree_problems(path.name))
            except (OSError, ValueError, Refusal) as error:
                yield f"tree {path.name}: cannot be read: {error}"

    def _tree_problems(self, key: str) -> Iterator[str]:
        tree, listing = self.tree(key), self._listing(key)
        if hashlib.sha256(_encode(listing)).hexdigest() != key:
            yield "the listing has changed"
        elif _summary(listing) != (tree.dir_hash, tree.files, tree.bytes):
            yield "the summary has changed"
        found = dict(_walk(tree.path))
        for name in sorted(listing.keys() | found.keys()):
            if name not in found:
                yield f"{os.fsdecode(name)!r} is missing"
            elif name not in listing:
                yield f"{os.fsdecode(name)!r} was added"
            elif _describe(found[name]) != listing[name]:
                yield f"{os.fsdecode(name)!r} has changed"

    def _keep(self, folder: Path, known: _Listing) -> Tree:
        found = dict(_walk(folder))
        with ThreadPoolExecutor(_THREADS) as pool:
            entries = pool.map(lambda name: known.get(name) or _describe(found[name]), found)
            listing = dict(zip(found, entries, strict=True))
            summary, encoded = _summary(listing), _encode(listing)
            key = hashlib.sha256(encoded).hexdigest()
            home = self.root / "trees" / key
            if home.exists():
                return self.tree(key)
            list(pool.map(_seal, found.values(), listing.values()))
        _seal_folders(folder)
        aside = Path(tempfile.mkdtemp(dir=folder.parent))
        folder.rename(aside / "files")
        _write(aside / "listing", [encoded])
        _write(aside / "summary.json", [msgspec.json.encode(summary)])
        aside.chmod(0o755)
        _flush(aside)
        try:
            aside.rename(home)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # those: another process was first
                raise
        _flush(home.parent)
        return self.tree(key)

    def _listing(self, key: str) -> _Listing:
        lines = (self.root / "trees" / key / "listing").read_bytes().split(b"\n")[:-1]
        rows = (line.split(b" ", 3) for line in lines)
        return {name: _Entry(kind, digest.decode(), int(size)) for kind, digest, size, name in rows}

    def _recall(self, memo: str) -> tuple[Tree | None, dict[bytes, _Stamp]]:
        try:
            saved = self._memo(memo).read_bytes()
            key, stamps = msgspec.msgpack.decode(saved, type=tuple[str, dict[bytes, _Stamp]])
            return self.tree(key), stamps
        except (FileNotFoundError, msgspec.DecodeError):
            return None, {}

    def _remember(self, memo: str, tree: Tree, stamps: Mapping[bytes, _Stamp]) -> None:
        with self.staging() as folder:
            _write(folder / "memo", [msgspec.msgpack.encode((tree.key, stamps))])
            (folder / "memo").replace(self._memo(memo))

    def _memo(self, memo: str) -> Path:
        return self.root / "memos" / hashlib.sha256(os.fsencode(memo)).hexdigest()

    def _blob(self, digest: str) -> Path:
        return self.root / "blobs" / digest[:2] / digest


def files_in(source: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Each file of a user's folder by relative path, with links followed and `LITTER` left out."""
    seen = 0
    try:
        pending: list[tuple[str, tuple[os.stat_result, ...]]] = [("", (source.stat(),))]
        while pending:
            prefix, ancestors = pending.pop()
            with os.scandir(source / prefix) as scan:
                entries = [entry for entry in scan if entry.name not in LITTER]
            seen += len(entries)
            if seen > MAX_FOLDER_ENTRIES or len(ancestors) > MAX_FOLDER_DEPTH:
                raise Refusal(
                    f"{source} holds over {MAX_FOLDER_ENTRIES:,} entries, or folders over "
                    f"{MAX_FOLDER_DEPTH} deep. Name a folder with only the files that are needed."
                )
            for entry in entries:
                status = entry.stat()
                if "\n" in entry.name:
                    raise Refusal(f"{entry.path!r} has a line break in its name. Rename it.")
                if stat.S_ISREG(status.st_mode):
                    yield prefix + entry.name, status
                elif not stat.S_ISDIR(status.st_mode):
                    raise Refusal(f"{entry.path!r} is a pipe, socket or device, not a file. Remove it.")
                elif any(os.path.samestat(status, ancestor) for ancestor in ancestors):
                    raise Refusal(f"{entry.path!r} is a link to a folder that holds it. Remove the link.")
                else:
                    pending.append((f"{prefix}{entry.name}/", (*ancestors, status)))
    except OSError as error:
        raise _unreadable(error.filename, error) from None


def _unreadable(path: str | Path, error: OSError) -> Refusal:
    return Refusal(f"Cannot read {str(path)!r}: {error.strerror}. Check the path, its links and permissions.")


def _stamps(source: Path) -> dict[bytes, _Stamp]:
    return {
        os.fsencode(name): _Stamp(s.st_dev, s.st_ino, s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns)
        for name, s in files_in(source)
    }


def _wait_for_next_tick(stamps: Iterable[_Stamp]) -> bool:
    """Wait until any further edit must get a newer time stamp. False if the stamps lie in the future."""
    newest = max((stamp.changed_ns for stamp in stamps), default=0)
    tick = 0.02 if newest % 10**9 else 2.0  # some file systems count in whole seconds, FAT in twos
    age = (time.time_ns() - newest) / 1e9
    if age < 0:
        return False
    time.sleep(max(0, tick - age))
    return True


def _copy(source: Path, folder: Path, name: bytes, stamp: _Stamp, advance: Callable[[int], None]) -> _Entry:
    origin, target = source / os.fsdecode(name), folder / os.fsdecode(name)
    target.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    try:
        reader = origin.open("rb")
    except OSError as error:
        raise _unreadable(origin, error) from None
    with reader, target.open("xb") as writer:
        while chunk := reader.read(CHUNK_BYTES):
            digest.update(chunk)
            writer.write(chunk)
            advance(len(chunk))
        return _Entry(_kind(stamp.mode), digest.hexdigest(), writer.tell())


def _share(stored: Path, folder: Path, name: bytes) -> None:
    """Put a stored file in a second tree, without a second copy if the file system has hard links."""
    origin, target = stored / os.fsdecode(name), folder / os.fsdecode(name)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(origin, target, follow_symlinks=False)
    except OSError:
        shutil.copy(origin, target, follow_symlinks=False)


def _walk(folder: Path, prefix: bytes = b"") -> Iterator[tuple[bytes, Path]]:
    """All that is not a folder. No link is followed."""
    with os.scandir(folder) as scan:
        entries = list(scan)
    for entry in entries:
        name = prefix + os.fsencode(entry.name)
        if b"\n" in name:
            raise Refusal(f"{os.fsdecode(name)!r} has a line break in its name. Rename it.")
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(folder / entry.name, name + b"/")
        else:
            yield name, folder / entry.name


def _describe(path: Path) -> _Entry:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        target = os.readlink(os.fsencode(path))  # noqa: PTH115 (Path.readlink tidies the spelling)
        return _Entry(_LINK, hashlib.sha256(target).hexdigest(), len(target))
    if not stat.S_ISREG(status.st_mode):
        raise Refusal(f"{path.name!r} is a pipe, socket or device, not a file. Remove it.")
    with path.open("rb") as file:
        return _Entry(_kind(status.st_mode), hashlib.file_digest(file, "sha256").hexdigest(), status.st_size)


def _kind(mode: int) -> bytes:
    return _PROGRAM if mode & stat.S_IXUSR else _FILE


def _encode(listing: _Listing) -> bytes:
    rows = sorted(listing.items())
    return b"".join(b"%s %s %d %s\n" % (e.kind, e.digest.encode(), e.size, name) for name, e in rows)


def _summary(listing: _Listing) -> tuple[str, int, int]:
    digests = {name: entry.digest for name, entry in listing.items()}
    return dir_hash(digests), len(listing), sum(entry.size for entry in listing.values())


def _seal(path: Path, entry: _Entry) -> None:
    """Everyone may read it, since a sandbox runs as another user. The home above keeps it private."""
    if entry.kind != _LINK:
        path.chmod(0o555 if entry.kind == _PROGRAM else 0o444)
        _flush(path)


def _seal_folders(root: Path) -> None:
    """Folders stay writable by their owner, or `rm -r` could not remove a home."""
    for name, _, _ in os.walk(root, topdown=False):
        folder = Path(name)
        if folder != root and not any(folder.iterdir()):
            folder.rmdir()  # no digest would show it
        else:
            folder.chmod(0o755)
            _flush(folder)


def _write(path: Path, chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    with path.open("xb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
    path.chmod(0o400)
    _flush(path)
    return digest.hexdigest()


def _flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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
