"""Every table of a home's database, for the jobs that must miss none."""

from importlib import import_module
from pathlib import Path

from sqlalchemy import Table

import evaluator
from evaluator.home.tables import METADATA
from ledger.store.tables import METADATA as LEDGER_METADATA


def home_tables() -> list[Table]:
    """A subpackage declares its own in `tables.py`, and they join METADATA only when that is imported."""
    for module in sorted(Path(evaluator.__file__).parent.glob("*/tables.py")):
        import_module(f"evaluator.{module.parent.name}.tables")
    return METADATA.sorted_tables


def all_tables() -> list[Table]:
    return [*LEDGER_METADATA.sorted_tables, *home_tables()]
