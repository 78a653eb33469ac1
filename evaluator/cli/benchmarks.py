"""`evaluator benchmark add`, `list` and `show`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evaluator.cli.common import BenchmarkArgument, HomeOption, JsonOption, open_home
from evaluator.cli.terminal import TerminalProgress, say, say_json, say_table
from verify_cli.text import counted

if TYPE_CHECKING:
    from evaluator.benchmark.overview import Overview

commands = typer.Typer()


@commands.command()
def add(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that holds benchmark.toml.")],
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Log a benchmark's rules and a commitment to its items. The home keeps its own copy of them."""
    from evaluator.benchmark.folder import load_benchmark
    from evaluator.benchmark.overview import overview
    from evaluator.benchmark.registry import add_benchmark

    opened, progress = open_home(home), TerminalProgress()
    added = add_benchmark(opened, load_benchmark(folder, progress), progress)
    shown = overview(opened, added.benchmark.id)
    if as_json:
        say_json(shown)
    else:
        say(f"{'Logged' if added.is_new else 'Already logged:'} {shown.definition.title}, {_items(shown)}.")


@commands.command("list")
def list_benchmarks(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """List the benchmarks, oldest first."""
    from evaluator.benchmark.overview import overview
    from evaluator.benchmark.registry import all_benchmarks

    opened = open_home(home)
    overviews = [overview(opened, row.id) for row in all_benchmarks(opened)]
    if as_json:
        return say_json(overviews)
    rows = [
        (o.definition.title, _items(o), o.definition.metrics[0].name, o.submissions, o.id[:12])
        for o in overviews
    ]
    return say_table(("benchmark", "items", "headline", "submissions", "id"), rows)


@commands.command()
def show(name: BenchmarkArgument, home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Show what the log says of a benchmark."""
    from evaluator.benchmark.overview import described, overview
    from evaluator.benchmark.registry import find_benchmark

    opened = open_home(home)
    shown = overview(opened, find_benchmark(opened, name).id)
    return say_json(shown) if as_json else say_table(None, described(shown))


def _items(shown: "Overview") -> str:
    if not shown.forms:
        return "no items yet"
    return counted(shown.forms[-1].items, f"{shown.definition.visibility} item")
