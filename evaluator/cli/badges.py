"""`evaluator badge`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from attest.errors import AttestError
from evaluator.cli.common import HomeOption, open_home
from evaluator.cli.terminal import note
from evaluator.errors import Refusal
from verify_cli.files import read_source, write_whole

commands = typer.Typer()


@commands.command()
def badge(
    record: Annotated[
        str, typer.Argument(metavar="RECORD", help="A record file, or an id from `evaluator list`.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="In place of standard output.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Write an SVG badge with the record inside it, which `verify` checks like the record."""
    from attest.badge import render_badge

    try:
        svg = render_badge(_from_log(record, home) if _is_id(record) else _from_file(record))
    except AttestError as error:
        raise Refusal(f"{record} gives no badge: {error}.") from None
    if output is None:
        sys.stdout.buffer.write(svg)
    else:
        write_whole(output, svg)
        note(f"Wrote {output}.")


def _is_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-fA-F]+", text) is not None and not Path(text).exists()


def _from_log(statement_id: str, home: Path | None) -> bytes:
    from evaluator.records import issue_record, resolve_id

    opened = open_home(home)
    return issue_record(opened, resolve_id(opened, statement_id)).data


def _from_file(source: str) -> bytes:
    """Held to the keys that it carries: enough to catch an edited file, and no reason to trust it."""
    from attest.record import read_record
    from attest.trust import Trust
    from verify_cli.authenticate import authenticate
    from verify_cli.badge import record_in
    from verify_cli.case import build_case

    data = record_in(read_source(source))
    record = read_record(data)
    if record.issuer is not None:
        build_case(authenticate(record, Trust.from_json(record.issuer)).entries)
    return data
