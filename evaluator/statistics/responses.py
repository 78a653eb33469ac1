"""A table of right and wrong answers that was made elsewhere: a header of items, and a row for each model."""

from pathlib import Path

import numpy as np

from evaluator.errors import Refusal
from evaluator.grading.graded import Floats
from evaluator.reading.names import folded
from evaluator.reading.table import find_header, table_rows
from evaluator.reading.text import BadRows, Limits, Text
from evaluator.reading.wording import quoted
from evaluator.statistics.analysis import MAX_CELLS, MAX_SUBMISSIONS

RESPONSE_LIMITS = Limits(file_bytes=256 * 2**20, row_characters=16 * 2**20)

_ANSWERS = {f"{answer}{zeros}": answer for answer in (0, 1) for zeros in ("", ".0", ".00", ",0", ",00")} | {
    "false": 0,
    "true": 1,
}
_NAME_HEADINGS = {"model", "model_name", "name", "id", "submission", "system", "examinee"}


def read_responses(path: Path) -> tuple[list[str], Floats]:
    """The items' names, and the matrix. A first column that names the models is left out."""
    try:
        with path.open("rb") as file:
            return _read(Text(file, RESPONSE_LIMITS))
    except BadRows as error:
        raise Refusal(error.within(str(path))) from None


def _read(text: Text) -> tuple[list[str], Floats]:
    header = find_header(text, ())
    names = header.columns
    if folded(names[0]) in _NAME_HEADINGS or not any(
        _answer(row[names[0]]) is not None for _, row in table_rows(text, header)
    ):
        names = names[1:]
    answers, rows = bytearray(), 0
    for rows, (line, row) in enumerate(table_rows(text, header), 1):
        for name in names:
            if (answer := _answer(row[name])) is None:
                raise BadRows(
                    line,
                    f"{quoted(name)} is {quoted(row[name])}. Give every model 1 (right) or 0 (wrong) on "
                    "every item. A first column of names may be headed `model`.",
                )
            answers.append(answer)
        if rows > MAX_SUBMISSIONS or len(answers) > MAX_CELLS:
            raise BadRows(
                line, f"the limits are {MAX_SUBMISSIONS:,} rows and {MAX_CELLS:,} cells. Give a sample."
            )
    if not answers:
        raise BadRows(None, "it has no answers. It needs a header of items, then a row of 0 and 1 a model.")
    return names, np.frombuffer(answers, np.uint8).reshape(rows, -1).astype(np.float64)


def _answer(cell: str) -> int | None:
    return _ANSWERS.get(cell.strip().lower())
