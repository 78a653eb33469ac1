"""`evaluator list` and `record`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evaluator.cli.common import HomeOption, JsonOption, open_home
from evaluator.cli.terminal import TerminalProgress, note, say_json, say_table
from evaluator.errors import Refusal
from verify_cli.files import write_whole

if TYPE_CHECKING:
    from evaluator.formats.score import Score

commands = typer.Typer()


class Format(StrEnum):
    RECORD = "record"
    EVERY_EVAL_EVER = "eee"
    HUGGING_FACE = "hf"
    DISCLOSURE = "disclosure"
    MARKDOWN = "markdown"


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
    as_format: Annotated[
        Format,
        typer.Option(
            "--format",
            help="The score as Every Eval Ever JSON, a Hugging Face .eval_results entry, "
            "a contamination disclosure or a block for a model card.",
        ),
    ] = Format.RECORD,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Where the record is published, for --format.")
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="ORG/NAME", help="The benchmark's data set, for --format hf.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="Its task; by default the benchmark's name.")
    ] = None,
    home: HomeOption = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,  # a record is JSON already
) -> None:
    """Write a fresh copy of a record, with all the evidence that has been logged since."""
    from evaluator.formats.score import score_of
    from evaluator.records import issue_record, resolve_id

    opened = open_home(home)
    issued = issue_record(opened, resolve_id(opened, statement_id), TerminalProgress())
    data = issued.data
    if as_format is not Format.RECORD:
        data = _converted(score_of(issued.verification, url), as_format, dataset, task).encode()
    if output is None:
        sys.stdout.buffer.write(data)
    else:
        write_whole(output, data)
        note(f"Wrote {output}.")


def _converted(score: "Score", to: Format, dataset: str | None, task: str | None) -> str:
    from evaluator.formats.disclosure import disclosure
    from evaluator.formats.every_eval_ever import every_eval_ever
    from evaluator.formats.model_hub import eval_results_entry, model_card_block

    if to is Format.MARKDOWN:
        return model_card_block(score)
    if to is Format.HUGGING_FACE:
        if not dataset:
            raise Refusal("An .eval_results entry names the benchmark's data set. Add --dataset ORG/NAME.")
        return eval_results_entry(score, dataset, task)
    return (
        json.dumps(disclosure(score) if to is Format.DISCLOSURE else every_eval_ever(score), indent=2) + "\n"
    )
