"""The `evaluator` command. Each module here holds a few commands, and imports their work when it is due."""

import io
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from attest.errors import AttestError
from evaluator.cli import (
    badges,
    benchmarks,
    compare,
    grader_audit,
    records,
    rounds,
    runs,
    service,
    setup,
    spot_checks,
    statistics,
    upkeep,
    witness,
)
from evaluator.cli.terminal import complain
from evaluator.errors import EvaluatorFault, Refusal
from ledger.errors import LedgerError

REFUSED = 2

app = typer.Typer(
    help="Run a benchmark on a pinned commit, and issue a signed, logged record that anyone can verify.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
benchmark = typer.Typer(help="Add and look after benchmarks.", no_args_is_help=True)
for module in (benchmarks, grader_audit, statistics, rounds):
    benchmark.add_typer(module.commands)
app.add_typer(benchmark, name="benchmark")
for module in (setup, runs, records, badges, compare, upkeep, witness, spot_checks, service):
    app.add_typer(module.commands)


@app.callback()
def _options(
    home: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The same as --home after a command.")
    ] = None,
) -> None:
    if home is not None:
        os.environ["EVALRECORD_HOME"] = str(home)


def main(argv: list[str] | None = None) -> None:
    # So that a stopped evaluator ends its sandbox and closes its run, as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may hold any character
    try:
        app(argv, prog_name="evaluator")
    except (Refusal, EvaluatorFault, AttestError, LedgerError) as error:
        complain(str(error))
        sys.exit(REFUSED)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        sys.exit(REFUSED)
