import pickle

import pytest

from ledger import Malformed, NotProved, Policy, VerifierKey, leaf_hash, open_checkpoint
from ledger.checkpoint import Checkpoint
from ledger.errors import StorageError
from ledger.merkle import check_consistency, check_inclusion
from ledger.tiles import ENTRIES, TILE_WIDTH, Tile, TileReader, encode_bundle, tiles_added
from tests import needs
from tests.ledger.support import ORIGIN, append, entries, fetcher, flipped


@pytest.fixture
def site(large_export):
    log, folder = large_export
    return fetcher(folder), Checkpoint(ORIGIN, *log.head())


def altering(fetch, changes):
    return lambda path: changes.get(path, bytes)(fetch(path))


@pytest.mark.parametrize(
    ("tile", "path"),
    [
        (Tile(0, 0), "tile/0/000"),
        (Tile(0, 5), "tile/0/005"),
        (Tile(1, 1000, 1), "tile/1/x001/000.p/1"),
        (Tile(ENTRIES, 1234067, 255), "tile/entries/x001/x234/067.p/255"),
    ],
)
def test_paths(tile, path):
    assert (tile.path, Tile.parse(path)) == (path, tile)


@pytest.mark.parametrize(
    "name",
    [
        "0/5",
        "00/005",
        "-1/005",
        "64/005",
        "0/x000/005",
        "0/001/005",
        "0/005.p/0",
        "0/005.p/256",
        "0/005/",
        "../x",
    ],
)
def test_a_tile_has_no_second_path(name):
    with pytest.raises(Malformed):
        Tile.parse(f"tile/{name}")


def test_the_specifications_examples():
    assert {tile.path for tile in tiles_added(0, 256)} == {"tile/entries/000", "tile/0/000", "tile/1/000.p/1"}
    partial = {tile.path for tile in tiles_added(0, 70_000) if tile.width < TILE_WIDTH}
    assert partial == {"tile/0/273.p/112", "tile/1/001.p/17", "tile/2/000.p/1", "tile/entries/273.p/112"}


def test_tesseras_log_is_read_and_rebuilt_byte_for_byte(sqlite_log):
    fetch = fetcher(needs.shared("vectors/tiled-log"))
    policy = Policy((VerifierKey.parse(fetch("log.vkey").decode().strip()),))
    checkpoints = [open_checkpoint(fetch(f"checkpoint.{n}").decode(), policy).checkpoint for n in range(16)]
    logged = list(TileReader(fetch, checkpoints[-1]).entries())
    append(sqlite_log, logged)
    for _, size, root in checkpoints:
        reader = TileReader(fetch, checkpoints[size])
        assert list(reader.entries()) == logged[:size]
        assert sqlite_log.root(size) == root
        for old in checkpoints[:size]:
            check_consistency(old.size, old.root, size, root, reader.consistency_proof(old.size))
        for tile in tiles_added(0, size):
            assert sqlite_log.tile(tile) == fetch(tile.path)


def test_proofs_from_tiles_hold(large_export, site):
    log, _ = large_export
    reader, (_, size, root) = TileReader(*site), site[1]
    for at in [0, 1, 255, 256, 65_535, 65_536, 69_887, 69_888, 69_999]:
        check_inclusion(leaf_hash(log.entry(at)), at, size, reader.inclusion_proof(at), root)
        check_consistency(at, log.root(at), size, root, reader.consistency_proof(at))


def test_reading_from_an_index_fetches_only_what_follows(site):
    fetch, checkpoint = site
    fetched = []
    reader = TileReader(lambda path: fetched.append(path) or fetch(path), checkpoint)
    assert list(reader.entries(69_800)) == entries(70_000, 69_800)
    assert [path for path in fetched if "entries" in path] == ["tile/entries/272", "tile/entries/273.p/112"]
    assert list(reader.entries(70_000)) == []


def test_another_process_can_read_a_bundle(site):
    bundle = pickle.loads(pickle.dumps(next(TileReader(*site).bundles(300))))
    assert (bundle.start, bundle.read(site[0])) == (300, entries(512, 300))


def test_an_older_checkpoint_is_read_from_the_full_tiles(large_export):
    log, folder = large_export
    reader = TileReader(fetcher(folder), Checkpoint(ORIGIN, 700, log.root(700)))
    assert list(reader.entries()) == entries(700)


@pytest.mark.parametrize(
    ("path", "start"),
    [
        ("tile/entries/001", 256),
        ("tile/0/001", 256),
        ("tile/1/000", 256),
        ("tile/entries/273.p/112", 69_999),
        ("tile/0/273.p/112", 0),
        ("tile/1/001.p/17", 0),
        ("tile/2/000.p/1", 0),
    ],
)
@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda data: flipped(data, -1), NotProved),
        (lambda data: data + b"\0\0", Malformed),
        (lambda data: data[:-1], Malformed),
    ],
)
def test_an_altered_file_is_caught_before_an_entry_is_returned(site, path, start, change, error):
    fetch, checkpoint = site
    with pytest.raises(error):
        next(TileReader(altering(fetch, {path: change}), checkpoint).entries(start))


def test_a_bundle_rewritten_together_with_its_hashes_is_caught(site):
    fetch, checkpoint = site
    forged = [b"forged", *entries(256, 1)]
    changes = {
        "tile/entries/000": lambda _: encode_bundle(forged),
        "tile/0/000": lambda _: b"".join(map(leaf_hash, forged)),
    }
    with pytest.raises(NotProved, match="tile/0/000"):
        next(TileReader(altering(fetch, changes), checkpoint).entries())


def test_a_missing_tile_is_no_proof_of_forgery(site, tmp_path):
    with pytest.raises(StorageError, match=r"does not serve tile/0/273\.p/112"):
        TileReader(fetcher(tmp_path), site[1])
