"""Second thoughts: a record withdrawn, a key replaced."""

from attest.predicates.base import Evidence, Predicate


class Retraction(Evidence, frozen=True, kw_only=True):
    kind = "retraction"
    about_kind = "evaluation"

    reason: str


class KeyChange(Predicate, frozen=True, kw_only=True):
    """Signed by the old statement key. It merely announces, since a thief could sign one too."""

    kind = "key"

    statement_key: str  # the new vkeys
    log_key: str | None  # null if it stays
    stolen: bool
