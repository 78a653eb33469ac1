"""A log as static files (c2sp.org/tlog-tiles), and a reader that ties each file to a checkpoint."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ledger import proofs
from ledger.checkpoint import Checkpoint
from ledger.encoding import parse_decimal
from ledger.errors import Malformed, NotProved, StorageError
from ledger.merkle import HASH_SIZE, leaf_hash
from ledger.proofs import root_of

TILE_HEIGHT = 8
TILE_WIDTH = 1 << TILE_HEIGHT
ENTRIES = -1  # the level of entry bundles, which lie beneath the leaf hashes
MAX_ENTRY_BYTES = 65_535
MAX_TILE_BYTES = TILE_WIDTH * (2 + MAX_ENTRY_BYTES)  # a fetcher need never read more
_MAX_LEVEL = 63
_CACHED_TILES = 64

Fetch = Callable[[str], bytes]
"""Gives the file at a path such as "tile/0/005". Raises FileNotFoundError if there is none."""


class Tile(NamedTuple):
    level: int
    number: int
    width: int = TILE_WIDTH

    @classmethod
    def parse(cls, path: str) -> "Tile":
        """Read "tile/0/x001/234.p/7" or "tile/entries/005". Each tile has one spelling."""
        name, partial, width = path.partition(".p/")
        level, _, groups = name.removeprefix("tile/").partition("/")
        tile = cls(
            ENTRIES if level == "entries" else parse_decimal(level),
            parse_decimal(groups.replace("x", "").replace("/", "").lstrip("0") or "0"),
            parse_decimal(width) if partial else TILE_WIDTH,
        )
        if tile.level > _MAX_LEVEL or not 1 <= tile.width <= TILE_WIDTH or tile.path != path:
            raise Malformed(f"not the path of a tile: {path[:80]!r}")
        return tile

    @property
    def path(self) -> str:
        *leading, last = (group.zfill(3) for group in f"{self.number:,}".split(","))
        level = "entries" if self.level == ENTRIES else self.level
        partial = f".p/{self.width}" if self.width < TILE_WIDTH else ""
        return f"tile/{level}/{''.join(f'x{group}/' for group in leading)}{last}{partial}"

    @property
    def positions(self) -> range:
        """Where this tile's hashes or entries stand in their level."""
        return range(self.number * TILE_WIDTH, self.number * TILE_WIDTH + self.width)


def level_size(level: int, size: int) -> int:
    """How many hashes or entries a level holds, in a log of this size."""
    return size >> (TILE_HEIGHT * max(level, 0))


def tile_at(level: int, number: int, size: int) -> Tile:
    return Tile(level, number, min(TILE_WIDTH, level_size(level, size) - number * TILE_WIDTH))


def tiles_added(old_size: int, new_size: int) -> Iterator[Tile]:
    """The files that a log of `new_size` needs and one of `old_size` lacks."""
    level = ENTRIES
    while (old := level_size(level, old_size)) < (new := level_size(level, new_size)):
        for number in range(old // TILE_WIDTH, (new - 1) // TILE_WIDTH + 1):
            yield tile_at(level, number, new_size)
        level += 1


def encode_bundle(entries: Iterable[bytes]) -> bytes:
    return b"".join(len(entry).to_bytes(2) + entry for entry in entries)


class Bundle(NamedTuple):
    """A reference to up to 256 entries, with the root that they must have. Cheap to send to a process."""

    tile: Tile
    root: bytes
    start: int  # the index of the first entry that `read` returns

    def read(self, fetch: Fetch) -> list[bytes]:
        """Fetch the entries and their tile of leaf hashes, and check both."""
        leaves = _read_full_or_partial(fetch, self.tile._replace(level=0))
        if root_of(leaves) != self.root:
            raise _altered(self.tile._replace(level=0))
        entries = _read_full_or_partial(fetch, self.tile)
        if list(map(leaf_hash, entries)) != leaves:
            raise _altered(self.tile)
        return entries[self.start % TILE_WIDTH :]


class TileReader:
    """Reads a tiled log as of one verified checkpoint. Nothing is returned before it is tied to the root."""

    def __init__(self, fetch: Fetch, checkpoint: Checkpoint) -> None:
        self._fetch = fetch
        self._size = checkpoint.size
        self._full_tile = lru_cache(_CACHED_TILES)(self._read_full_tile)
        # Every hash of every partial tile enters the root, so the root vouches for them all at once.
        levels = {height // TILE_HEIGHT for height, _ in proofs.subtrees(0, self._size)}
        edge = [tile_at(level, level_size(level + 1, self._size), self._size) for level in sorted(levels)]
        self._edge = {tile: _read_full_or_partial(fetch, tile) for tile in edge}
        if self.root(self._size) != checkpoint.root:
            raise NotProved(f"the log's newest tiles do not give the root signed for size {self._size}")

    def root(self, size: int) -> bytes:
        return proofs.tree_root(self._nodes, proofs.require_size(size, self._size))

    def inclusion_proof(self, index: int) -> list[bytes]:
        return proofs.inclusion_proof(self._nodes, index, self._size)

    def consistency_proof(self, old_size: int) -> list[bytes]:
        return proofs.consistency_proof(self._nodes, old_size, self._size)

    def bundles(self, start: int = 0) -> Iterator[Bundle]:
        """The bundles that hold the entries from `start` on, unread, so that others can read them."""
        while start < self._size:
            tile = tile_at(ENTRIES, start // TILE_WIDTH, self._size)
            if tile.width == TILE_WIDTH:
                root = self._node(TILE_HEIGHT, tile.number)
            else:
                root = root_of(self._edge[tile._replace(level=0)])
            yield Bundle(tile, root, start)
            start = tile.positions.stop

    def entries(self, start: int = 0) -> Iterator[bytes]:
        """The entries from `start` on, with one bundle in memory at a time."""
        for bundle in self.bundles(start):
            yield from bundle.read(self._fetch)

    def _nodes(self, wanted: Sequence[proofs.Subtree]) -> list[bytes]:
        return [self._node(height, index) for height, index in wanted]

    def _node(self, height: int, index: int) -> bytes:
        level, rise = divmod(height, TILE_HEIGHT)
        number, offset = divmod(index << rise, TILE_WIDTH)
        tile = tile_at(level, number, self._size)
        hashes = self._full_tile(tile) if tile.width == TILE_WIDTH else self._edge[tile]
        return root_of(hashes[offset : offset + (1 << rise)])

    def _read_full_tile(self, tile: Tile) -> list[bytes]:
        hashes = _read(self._fetch, tile)
        if root_of(hashes) != self._node((tile.level + 1) * TILE_HEIGHT, tile.number):
            raise _altered(tile)
        return hashes


def _read_full_or_partial(fetch: Fetch, tile: Tile) -> list[bytes]:
    """A log may delete a partial tile once the full one exists, which begins with the same items."""
    try:
        return _read(fetch, tile)
    except _Absent as absent:
        if tile.width == TILE_WIDTH:
            raise
        try:
            return _read(fetch, tile._replace(width=TILE_WIDTH))[: tile.width]
        except _Absent:
            raise absent from None


def _read(fetch: Fetch, tile: Tile) -> list[bytes]:
    try:
        data = fetch(tile.path)
    except FileNotFoundError:
        raise _Absent(f"the log does not serve {tile.path}") from None
    items, offset = [], 0
    for _ in range(tile.width):
        length = HASH_SIZE
        if tile.level == ENTRIES:
            length = int.from_bytes(data[offset : offset + 2])
            offset += 2
        items.append(data[offset : offset + length])
        offset += length
    if offset != len(data):
        raise Malformed(f"{tile.path} does not hold exactly {tile.width} items")
    return items


class _Absent(StorageError):
    pass


def _altered(tile: Tile) -> NotProved:
    return NotProved(f"{tile.path} does not match the log's signed root")
