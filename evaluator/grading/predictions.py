"""Read the file that a submission wrote, which is untrusted, and join its rows to the items by id."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from evaluator.errors import SubmissionFault
from evaluator.reading.json_rows import text_of
from evaluator.reading.names import find_field
from evaluator.reading.rows import read_rows
from evaluator.reading.text import BadRows, Limits, Text
from evaluator.reading.wording import listed, quoted

PREDICTION_FILES = ("predictions.jsonl", "predictions.csv")
PREDICTION_LIMITS = Limits(file_bytes=256 * 2**20, row_characters=4 * 2**20)


def read_predictions(file: BinaryIO, name: str, ids: Sequence[str], samples: int) -> list[tuple[str, ...]]:
    """For each of `ids`, its predictions: at most `samples`, in the file's order. `file` must seek."""
    given: dict[str, tuple[str, ...]] = dict.fromkeys(ids, ())
    try:
        for line, item_id, prediction in _rows(file, name):
            earlier = given.get(item_id)
            if earlier is None:
                raise BadRows(
                    line, f"no item has the id {quoted(item_id)}. Copy ids from the inputs, as text."
                )
            if len(earlier) == samples:
                allowed = "one row" if samples == 1 else f"{samples} rows"
                raise BadRows(line, f"too many rows for the id {quoted(item_id)}. Write {allowed} an item.")
            given[item_id] = (*earlier, prediction)
    except BadRows as error:
        raise SubmissionFault("bad-predictions", error.within(name)) from None
    return [given[item_id] for item_id in ids]


def _rows(file: BinaryIO, name: str) -> Iterator[tuple[int, str, str]]:
    rows = read_rows(
        Text(file, PREDICTION_LIMITS),
        name,
        required=("id", "prediction"),
        may_hold_numbers=lambda columns: [find_field("prediction", columns) or "prediction"],
    )
    for line, row in rows:
        yield line, _field("id", row, line).strip(), _field("prediction", row, line)


def _field(name: str, row: dict[str, Any], line: int) -> str:
    field = find_field(name, row)
    if field is None:
        found = listed(list(row)) or "nothing"
        raise BadRows(line, f'the row has no {name!r}, only {found}. Write {{"id": ..., "prediction": ...}}.')
    return text_of(row[field])
