"""Which of a form's items spot checks have revealed. The log alone says so."""

from sqlmodel import Session, col, select

from attest.predicates.audits import Opening
from attest.statement import Statement
from evaluator.home import Home
from evaluator.home.tables import RunRow, StatementRow


def openings_of_form(home: Home, session: Session, form_id: str) -> list[Statement[Opening]]:
    """Oldest first."""
    query = (
        select(StatementRow.position)
        .join(RunRow, col(RunRow.evaluation) == StatementRow.about)
        .where(StatementRow.kind == Opening.kind, RunRow.form == form_id)
        .order_by(col(StatementRow.position))
    )
    return [home.statement_at(position, Opening) for position in session.exec(query).all()]


def opened_positions(home: Home, session: Session, form_id: str) -> set[int]:
    openings = openings_of_form(home, session, form_id)
    return {position for opening in openings for position in opening.predicate.positions}
