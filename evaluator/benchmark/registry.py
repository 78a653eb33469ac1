"""Logging a benchmark with its first form, and finding them again."""

from dataclasses import dataclass
from typing import Literal

from sqlmodel import Session, col, func, select

from attest.items import in_tree_order, items_root
from attest.predicates.benchmark import Benchmark, Definition, Form
from attest.statement import Statement
from evaluator.benchmark.folder import BenchmarkFolder
from evaluator.benchmark.material import Material, new_salt, store_material
from evaluator.errors import Refusal
from evaluator.home import Home, Writer
from evaluator.home.tables import BenchmarkRow, FormRow, StatementRow
from evaluator.progress import Progress
from evaluator.reading.wording import listed, quoted, suggestion


@dataclass(frozen=True)
class Added:
    benchmark: Statement[Benchmark]
    is_new: bool


def add_benchmark(home: Home, folder: BenchmarkFolder, progress: Progress) -> Added:
    """Adding the very same benchmark again changes nothing."""
    definition = folder.definition
    with home.reading() as session:
        row = _row(session, definition)
    if row is None:
        material = store_material(
            home.store,
            definition,
            folder.items,
            progress,
            salt=new_salt(definition, folder.items),
            from_table=folder.from_table,
            public_files=folder.public_files,
        )
        with home.writing() as writer:
            if (row := _row(writer.session, definition)) is None:  # another process may have been first
                return Added(_log_benchmark(writer, definition, material), is_new=True)
    benchmark = home.statement(row.id, Benchmark)
    if difference := _difference(home, benchmark, folder, progress):
        raise Refusal(
            f"{folder.folder / 'benchmark.toml'}: {definition.title} is already logged, with different "
            f"{difference}. A logged benchmark never changes: give this one a new `version`."
        )
    return Added(benchmark, is_new=False)


def log_form(
    writer: Writer,
    benchmark: str,
    material: Material,
    *,
    origin: Literal["fixed", "bank", "generated", "collected"] = "fixed",
    freeze: str | None = None,
    beacon: str | None = None,
) -> FormRow:
    count = select(func.count()).select_from(FormRow).where(FormRow.benchmark == benchmark)
    form = Form(
        evaluator=writer.evaluator,
        issued_at=writer.now,
        benchmark=benchmark,
        number=writer.session.exec(count).one() + 1,
        items_root=material.root,
        items=material.items,
        domains=material.domains,
        clusters=material.clusters,
        public_files=material.public_files.dir_hash if material.public_files else None,
        origin=origin,
        freeze=freeze,
        beacon=beacon,
    )
    row = FormRow(
        id=writer.log(form).id,
        benchmark=benchmark,
        number=form.number,
        salt=material.salt,
        items_blob=material.items_blob,
        inputs_tree=material.inputs.key,
        public_tree=material.public_files.key if material.public_files else None,
    )
    writer.session.add(row)
    return row


def find_benchmark(home: Home, name: str) -> Statement[Benchmark]:
    """NAME@VERSION, or NAME for the version that was added last."""
    rows = all_benchmarks(home)
    for row in reversed(rows):
        if name in (row.name, f"{row.name}@{row.version}"):
            return home.statement(row.id, Benchmark)
    if versions := [row.version for row in rows if row.name == name.partition("@")[0]]:
        raise Refusal(f"There is no benchmark {quoted(name)}. The logged versions are {listed(versions)}.")
    fix = (
        suggestion(name, {row.name for row in rows})
        if rows
        else "Add one with `evaluator benchmark add DIR`."
    )
    raise Refusal(f"There is no benchmark {quoted(name)}. {fix}")


def all_benchmarks(home: Home) -> list[BenchmarkRow]:
    """Oldest first."""
    logged = select(BenchmarkRow).join(StatementRow, col(StatementRow.id) == BenchmarkRow.id)
    with home.reading() as session:
        return list(session.exec(logged.order_by(col(StatementRow.position))))


def forms_of(session: Session, benchmark: str) -> list[FormRow]:
    """Oldest first."""
    return list(
        session.exec(select(FormRow).where(FormRow.benchmark == benchmark).order_by(col(FormRow.number)))
    )


def _row(session: Session, definition: Definition) -> BenchmarkRow | None:
    query = select(BenchmarkRow).where(
        BenchmarkRow.name == definition.name, BenchmarkRow.version == definition.version
    )
    row = session.exec(query).first()
    session.expunge_all()
    return row


def _log_benchmark(writer: Writer, definition: Definition, material: Material) -> Statement[Benchmark]:
    benchmark = writer.log(Benchmark(evaluator=writer.evaluator, issued_at=writer.now, definition=definition))
    writer.session.add(BenchmarkRow(id=benchmark.id, name=definition.name, version=definition.version))
    log_form(writer, benchmark.id, material)
    return benchmark


def _difference(
    home: Home, benchmark: Statement[Benchmark], folder: BenchmarkFolder, progress: Progress
) -> str | None:
    logged = benchmark.predicate.definition
    for field in logged.__struct_fields__:
        if getattr(logged, field) != getattr(folder.definition, field):
            return f"`{field}`"
    with home.reading() as session:
        row = forms_of(session, benchmark.id)[0]
    form = home.statement(row.id, Form).predicate
    if items_root(row.salt, in_tree_order(row.salt, folder.items)) != form.items_root:
        return "items"
    public_files = (
        home.store.copy_tree(folder.public_files, progress).dir_hash if folder.public_files else None
    )
    return "public files" if public_files != form.public_files else None
