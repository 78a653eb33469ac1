"""Write what a submission is given: each item's inputs, under the id that it may see."""

import csv
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from attest.items import Item

INPUTS_JSONL = "inputs.jsonl"
INPUTS_CSV = "inputs.csv"


def write_inputs(folder: Path, rows: Iterable[tuple[str, Item]], *, from_table: bool) -> None:
    """Each row is the id that the submission sees, and the item."""
    # A table's values are all text. Raw passes any others on as they were written: 1.10 stays 1.10.
    fields: type[dict[str, Any]] = dict[str, str] if from_table else dict[str, msgspec.Raw]
    decoder = msgspec.json.Decoder(fields)
    with ExitStack() as stack:
        lines = stack.enter_context((folder / INPUTS_JSONL).open("wb"))
        table = None
        if from_table:
            table = csv.writer(
                stack.enter_context((folder / INPUTS_CSV).open("w", encoding="utf-8", newline=""))
            )
        for number, (shown_id, item) in enumerate(rows):
            row = {"id": shown_id, **decoder.decode(item.inputs)}
            row["id"] = shown_id  # even if an input has that name
            lines.write(_on_one_line(msgspec.json.encode(row)) + b"\n")
            if table is not None:
                table.writerows([row.keys(), row.values()] if number == 0 else [row.values()])


def _on_one_line(line: bytes) -> bytes:
    """JSON allows three characters in a string at which Python's `splitlines` would cut it."""
    if not line.isascii():
        for character in "\x85\u2028\u2029":
            line = line.replace(character.encode(), b"\\u%04x" % ord(character))
    return line
