"""Naming one of the evaluator's own records, by its id or by a copy of it."""

from pathlib import Path
from typing import Annotated

import typer

from attest.errors import AttestError
from evaluator.errors import Refusal

OwnRecord = Annotated[
    str,
    typer.Argument(metavar="RECORD", help="An id from `evaluator list`, its start, or the record's file."),
]


def looks_like_id(record: str) -> bool:
    return record.isalnum() and not Path(record[:255]).exists()


def id_of(record: str) -> str:
    """An id, or its start, to look up in the log. An edited file gives one that the log does not have."""
    if looks_like_id(record):
        return record
    from attest.encoding import digest
    from attest.record import read_record
    from verify_cli.badge import record_in
    from verify_cli.files import read_source

    try:
        return digest(read_record(record_in(read_source(record))).entries[0].statement)
    except AttestError as error:
        raise Refusal(
            f"{record} names no record: {error}. Give its file, or an id from `evaluator list`."
        ) from None
