"""`evaluator list` and `record`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from evaluator.cli.common import HomeOption, JsonOption, open_home
from evaluator.cli.terminal import TerminalProgress, note, say_json, say_table
from verify_cli.files import write_whole

commands = typer.Typer()


@commands.command("list")
def list_runs(
    benchmark: Annotated[str | None, typer.Argument(metavar="[BENCHMARK]", help="Only this one's.")] = None,
    submitter: Annotated[str | None, typer.Option(metavar="NAME", help="Only this submitter's.")] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the attempts, oldest first, as the log shows them."""
    from evaluator.benchmark.registry import find_benchmark
    from evaluator.listing import attempts

    opened = open_home(home)
    found = list(attempts(opened, find_benchmark(opened, benchmark).id if benchmark else None, submitter))
    if as_json:
        return say_json(found)
    header = ("id", "benchmark", "form", "submitter", "attempt", "model", "commit", "outcome", "score")
    rows = [
        (
            a.id[:12],
            a.benchmark,
            a.form or "",
            a.submitter,
            a.attempt,
            a.model,
            a.commit[:12],
            a.outcome,
            a.score,
        )
        for a in found
    ]
    return say_table(header, rows)


@commands.command()
def record(
    statement_id: Annotated[
        str, typer.Argument(metavar="ID", help="An id from `evaluator list`, or its start.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="In place of standard output.")
    ] = None,
    home: HomeOption = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,  # a record is JSON already
) -> None:
    """Write a fresh copy of a record, with all the evidence that has been logged since."""
    from evaluator.records import issue_record, resolve_id

    opened = open_home(home)
    issued = issue_record(opened, resolve_id(opened, statement_id), TerminalProgress())
    if output is None:
        sys.stdout.buffer.write(issued.data)
    else:
        write_whole(output, issued.data)
        note(f"Wrote {output}.")
