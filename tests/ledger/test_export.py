import errno
import itertools
import os

import pytest

from ledger import Malformed, Policy, open_checkpoint
from ledger.errors import Diverged, StorageError
from ledger.export import export_log, tile_bytes
from ledger.store import Log, open_database
from ledger.tiles import TileReader
from tests.ledger.support import LOG, append, entries, fetcher, note_of, signer


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


def export(log, folder):
    return export_log(log, folder, log.checkpoint(LOG))


def published(folder):
    fetch = fetcher(folder)
    checkpoint = open_checkpoint(fetch("checkpoint").decode(), Policy((LOG.verifier,))).checkpoint
    return list(TileReader(fetch, checkpoint).entries())


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_export_writes_only_what_is_new(log, site):
    for size, written in [(0, 0), (3, 2), (3, 0), (256, 3), (257, 2), (600, 5)]:
        append(log, entries(size, log.head().size))
        assert export(log, site) == written
        assert published(site) == entries(size)
    served = files_in(site)
    del served["checkpoint"]
    assert {path: tile_bytes(log, path) for path in served} == served
    assert [path for path in served if path.startswith("tile/0/") and ".p" in path] == ["tile/0/002.p/88"]


def test_other_files_go_beside_the_checkpoint(sqlite_log, site):
    export_log(sqlite_log, site, note_of([]), {"keys.txt": b"keys"})
    assert files_in(site) == {"checkpoint": note_of([]).encode(), "keys.txt": b"keys"}


def test_a_server_gets_nothing_for_a_path_that_the_log_lacks(sqlite_log):
    append(sqlite_log, entries(3))
    for path in ["tile/0/000", "tile/entries/000.p/4", "tile/1/000.p/1", "tile/63/000", "tile/../log.db", ""]:
        assert tile_bytes(sqlite_log, path) is None


@pytest.mark.parametrize("other", [entries(4), [b"rewritten", *entries(9, 1)]], ids=["restored", "forked"])
def test_a_folder_that_the_log_does_not_extend_is_left_alone(sqlite_log, site, tmp_path, other):
    append(sqlite_log, entries(5))
    export(sqlite_log, site)
    before = files_in(site)
    second = Log(open_database(tmp_path / "second.db"))
    append(second, other)
    with pytest.raises(Diverged, match="log of 5 entries"):
        export(second, site)
    assert files_in(site) == before


def test_another_logs_folder_or_checkpoint_is_refused(sqlite_log, site):
    export(sqlite_log, site)
    with pytest.raises(Diverged, match="holds the log"):
        export_log(sqlite_log, site, sqlite_log.checkpoint(signer("example.org/other")))
    with pytest.raises(Diverged, match="not one of this log"):
        export_log(sqlite_log, site, note_of(entries(1)))
    (site / "checkpoint").write_bytes(b"\x80 a model's weights")
    with pytest.raises(Malformed, match="not a checkpoint"):
        export(sqlite_log, site)


def test_an_older_checkpoint_does_not_roll_the_folder_back(sqlite_log, site):
    append(sqlite_log, entries(5))
    export(sqlite_log, site)
    export_log(sqlite_log, site, note_of(entries(2)))
    assert published(site) == entries(5)


def test_a_failure_at_any_write_leaves_a_readable_log(sqlite_log, tmp_path, monkeypatch):
    append(sqlite_log, entries(300))
    note = sqlite_log.checkpoint(LOG)

    def fsync(_):
        if next(countdown) == 0:
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(os, "fsync", fsync)
    for failing in itertools.count():
        site, countdown = tmp_path / str(failing), itertools.repeat(1)
        export_log(sqlite_log, site, note_of(entries(5)))
        countdown = itertools.count(failing, -1)
        try:
            export_log(sqlite_log, site, note)
        except StorageError:
            assert published(site) in (entries(5), entries(300))
        else:
            break
        export_log(sqlite_log, site, note)
        assert published(site) == entries(300)
    assert failing > 6


def test_a_full_disk_leaves_the_last_export(sqlite_log, small_disk):
    site = small_disk(1)
    append(sqlite_log, entries(5))
    export(sqlite_log, site)
    append(sqlite_log, [bytes(60_000)] * 20)
    with pytest.raises(StorageError, match="No space left"):
        export(sqlite_log, site)
    assert published(site) == entries(5)
    assert not (site / ".incoming").exists()
