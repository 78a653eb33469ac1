"""Turn the rows of a benchmark's items file into items, as [items] directs."""

import re
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import msgspec

from attest.items import Item
from evaluator.benchmark.manifest import BenchmarkManifest
from evaluator.errors import Refusal
from evaluator.grading.base import Grader
from evaluator.progress import Progress
from evaluator.reading.decimal_commas import AmbiguousComma
from evaluator.reading.json_rows import text_of
from evaluator.reading.names import find_field, folded
from evaluator.reading.rows import read_rows
from evaluator.reading.text import BadRows, Limits, Text, UnknownEncoding
from evaluator.reading.wording import listed, quoted, suggestion

ITEM_LIMITS = Limits(file_bytes=4 * 2**30, row_characters=64 * 2**20)
MAX_ITEMS = 10_000_000
MAX_ID_CHARACTERS = 1000

_PROGRESS_ROWS = 1000
_SETTING_THAT_HELPS = {
    UnknownEncoding: ' Or set items.encoding: Excel in Western Europe and the Americas writes "cp1252".',
    AmbiguousComma: ' Or set items.decimal to "," or ".".',
}


@dataclass(frozen=True)
class _Layout:
    """Where a row with certain fields has each part of an item."""

    id: str | None
    label: str
    domain: str | None
    cluster: str | None
    inputs: dict[str, str]  # the name that a submission sees, and the field
    context: dict[str, str]


def read_items(path: Path, manifest: BenchmarkManifest, progress: Progress) -> list[Item]:
    try:
        with path.open("rb") as file, progress.step("Reading the items") as advance:
            text = Text(file, ITEM_LIMITS, manifest.items.encoding)
            return list(_items(text, str(path), manifest, progress.warn, advance))
    except BadRows as error:
        raise Refusal(error.within(str(path)) + _SETTING_THAT_HELPS.get(type(error), "")) from None
    except OSError as error:
        raise Refusal(f"{path}: it cannot be read ({error.strerror}). Check its permissions.") from None


def _items(
    text: Text,
    name: str,
    manifest: BenchmarkManifest,
    warn: Callable[[str], None],
    advance: Callable[[int], None],
) -> Iterator[Item]:
    table = manifest.items
    unmatched = set(table.inputs)
    layout_of = lru_cache(256)(partial(_layout, manifest, unmatched))
    doubt_about = lru_cache(4096)(partial(_doubt_about, manifest.grader))

    def values(columns: list[str]) -> set[str]:
        layout = layout_of(tuple(columns))
        return {layout.label, *layout.inputs.values()}

    required = [field for field in (table.label, table.id, table.domain, table.cluster) if field]
    rows = read_rows(text, name, required=required, may_hold_numbers=values, decimal=table.decimal, warn=warn)
    first_lines: dict[str, int] = {}
    doubted = False
    for number, (line, row) in enumerate(rows):
        try:
            item = _item(number, row, layout_of(tuple(row)))
            doubt = doubt_about(item.label)
        except BadRows as error:
            raise BadRows(line, str(error)) from None
        if item.id in first_lines:
            raise BadRows(
                line, f"the id {quoted(item.id)} is also on line {first_lines[item.id]}. Change one."
            )
        if number == MAX_ITEMS:
            raise BadRows(line, f"there are more than {MAX_ITEMS:,} items. Split the benchmark.")
        if doubt and not doubted:
            warn(f"{name}, line {line}: {doubt}")
            doubted = True
        if number % _PROGRESS_ROWS == _PROGRESS_ROWS - 1:
            advance(_PROGRESS_ROWS)
        first_lines[item.id] = line
        yield item
    if not first_lines:
        raise BadRows(None, "it has no items. Add a row for each.")
    for pattern in table.inputs:
        if pattern in unmatched:
            hint = suggestion(pattern, row)
            raise BadRows(
                None, f"{quoted(pattern)} in items.inputs matches no field but the label or id. {hint}"
            )


def _item(number: int, row: dict[str, Any], layout: _Layout) -> Item:
    def filled(field: str, what: str) -> str:
        text = text_of(row[field])
        if not text.strip():
            raise BadRows(None, f"the {what}, {quoted(field)}, is missing. Fill it in, or remove the row.")
        return text

    def group(field: str | None, what: str) -> str | None:
        return None if field is None else sys.intern(filled(field, what).strip())

    def as_json(fields: dict[str, str]) -> str:
        return msgspec.json.encode({name: row[field] for name, field in fields.items()}).decode()

    item_id = str(number) if layout.id is None else filled(layout.id, "id").strip()
    if len(item_id) > MAX_ID_CHARACTERS:
        raise BadRows(None, f"the id is longer than {MAX_ID_CHARACTERS:,} characters. Use a shorter one.")
    if not layout.inputs:
        raise BadRows(None, f"the row has no field that items.inputs names. It has {listed(list(row))}.")
    return Item(
        id=item_id,
        inputs=as_json(layout.inputs),
        label=sys.intern(filled(layout.label, "label")),
        domain=group(layout.domain, "domain"),
        cluster=group(layout.cluster, "cluster"),
        context=as_json(layout.context) if layout.context else None,
    )


def _doubt_about(grader: Grader, label: str) -> str | None:
    try:
        doubt = grader.check_label(label)
    except ValueError as error:
        raise BadRows(None, f"the label {quoted(label)} {error}.") from None
    return doubt and f"the label {quoted(label)} {doubt}."


def _layout(manifest: BenchmarkManifest, unmatched: set[str], fields: tuple[str, ...]) -> _Layout:
    """Takes each entry of items.inputs that finds a field out of `unmatched`."""
    table = manifest.items

    def locate(name: str, what: str) -> str:
        field = find_field(name, fields)
        if field is None:
            raise BadRows(None, f"the {what}, {quoted(name)}, is missing. The row has {listed(fields)}.")
        return field

    label = locate(table.label, "label")
    id_field = table.id and locate(table.id, "id")
    inputs: dict[str, str] = {}
    for pattern in table.inputs:
        matches = _matches(pattern, fields, never={"id", folded(table.label), folded(table.id or "id")})
        if "id" in matches and matches.pop("id") != id_field:
            raise BadRows(None, 'an input is named "id", as is the id. Rename it, or set items.id = "id".')
        if matches or pattern == table.id:
            unmatched.discard(pattern)
        inputs |= matches
    return _Layout(
        id=id_field,
        label=label,
        domain=table.domain and locate(table.domain, "domain"),
        cluster=table.cluster and locate(table.cluster, "cluster"),
        inputs=inputs,
        context={key: locate(field, key) for key, field in manifest.grader.context_fields().items()},
    )


def _matches(pattern: str, fields: Collection[str], never: set[str]) -> dict[str, str]:
    """The fields that an entry of items.inputs names, by the spelling that a submission will see."""
    if (field := find_field(pattern, fields)) is not None:
        return {pattern: field}
    if not re.search(r"[*?[]", pattern):
        return {}
    matches: dict[str, str] = {}
    for field in fields:
        spelling = next((name for name in (field, folded(field)) if fnmatchcase(name, pattern)), None)
        if spelling is None or folded(field) in never:
            continue
        if spelling in matches:
            raise BadRows(None, f"two fields could be {quoted(spelling)}. Rename one.")
        matches[spelling] = field
    return matches
