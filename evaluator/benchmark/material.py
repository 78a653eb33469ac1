"""A form's items as the evaluator keeps them, and as a submission gets to see them."""

import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from attest.encoding import canonical
from attest.items import SALT_BYTES, Item, in_input_order, in_tree_order, items_root, opaque_id, public_salt
from attest.predicates.benchmark import Definition, DomainCount
from evaluator.benchmark.inputs import write_inputs
from evaluator.progress import Progress
from evaluator.store import Store, Tree


@dataclass(frozen=True)
class Material:
    """A stored set of items, with all that a form says about it."""

    salt: bytes
    root: str
    items: int
    domains: tuple[DomainCount, ...]
    clusters: int | None
    items_blob: str
    inputs: Tree
    public_files: Tree | None


def new_salt(definition: Definition, items: Sequence[Item]) -> bytes:
    return public_salt(items) if definition.visibility == "public" else secrets.token_bytes(SALT_BYTES)


def shown_id(definition: Definition, salt: bytes, item: Item) -> str:
    """The id that a submission sees. The real ids of a private set could give labels away."""
    return item.id if definition.visibility == "public" else opaque_id(salt, item)


def write_shown_inputs(
    folder: Path, definition: Definition, salt: bytes, items: Sequence[Item], *, from_table: bool
) -> None:
    rows = ((shown_id(definition, salt, item), item) for item in in_input_order(salt, items))
    write_inputs(folder, rows, from_table=from_table)


def store_material(
    store: Store,
    definition: Definition,
    items: Sequence[Item],
    progress: Progress,
    *,
    salt: bytes,
    from_table: bool,
    public_files: Path | None,
) -> Material:
    with progress.step("Committing to the items"):
        ordered = in_tree_order(salt, items)
        root = items_root(salt, ordered)
        items_blob = store.put(canonical(item) + b"\n" for item in ordered)
        with store.staging() as folder:
            write_shown_inputs(folder, definition, salt, items, from_table=from_table)
            inputs = store.keep(folder)
    domains = Counter(item.domain for item in items if item.domain is not None)
    return Material(
        salt=salt,
        root=root,
        items=len(items),
        domains=tuple(DomainCount(name, count) for name, count in sorted(domains.items())),
        clusters=len({item.cluster for item in items} - {None}) or None,
        items_blob=items_blob,
        inputs=inputs,
        public_files=store.copy_tree(public_files, progress) if public_files else None,
    )


def load_items(store: Store, items_blob: str) -> list[Item]:
    """In the order of `items_root`."""
    with store.open(items_blob) as lines:
        return list(map(msgspec.json.Decoder(Item).decode, lines))
