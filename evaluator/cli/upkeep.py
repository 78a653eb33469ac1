"""`evaluator export`, `retract`, `key rotate`, `check`, `backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from evaluator.cli.common import HomeOption, JsonOption, open_home
from evaluator.cli.terminal import TerminalProgress, say, say_json

commands = typer.Typer()


@commands.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the log and the trust file for any static host. Only what is new is written."""
    from evaluator.upkeep.export import export

    exported = export(open_home(home), folder, TerminalProgress())
    if as_json:
        return say_json(exported)
    cosigned = f", cosigned by {', '.join(exported.cosigned_by)}" if exported.cosigned_by else ""
    return say(f"Exported the log to {folder} at size {exported.size:,}{cosigned}.")


@commands.command()
def retract(
    statement_id: Annotated[
        str, typer.Argument(metavar="ID", help="An id from `evaluator list`, or its start.")
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is public, and logged for ever.")],
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Withdraw an evaluation. This cannot be undone."""
    from evaluator.upkeep.retraction import retract

    done = retract(open_home(home), statement_id, reason)
    if as_json:
        say_json(done)
    elif done.is_new:
        say(f"Retracted {done.evaluation[:12]}. Readers learn of it from the log, so export it again.")
    else:
        say(f"{done.evaluation[:12]} was already retracted: {done.reason}")
