"""What a benchmark's later forms are made from. None of it is public."""

from sqlmodel import Field

from evaluator.home.tables import Table


class SupplyRow(Table, table=True):
    """What the home keeps of a benchmark's folder, so that the folder is never needed again."""

    __tablename__ = "supplies"

    benchmark: str = Field(primary_key=True)
    manifest_tree: str  # holds benchmark.toml, which says how to read further items
    public_tree: str | None = None
    bank_digest: str | None = None  # recognises the same bank when it is added again
    generator_tree: str | None = None
    generator_salt: bytes | None = None


class SpareFormRow(Table, table=True):
    """A form that was drawn from a bank and is not logged yet."""

    __tablename__ = "spare_forms"

    benchmark: str = Field(primary_key=True)
    turn: int = Field(primary_key=True)
    material: bytes  # as JSON
