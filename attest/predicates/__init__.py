"""The kinds of statement, as types. docs/record-format.md gives the meaning of each field."""

from attest.predicates.audits import Opening, Reproduction
from attest.predicates.base import Predicate
from attest.predicates.benchmark import Benchmark, Form
from attest.predicates.evaluation import Evaluation
from attest.predicates.instrument import GraderAudit
from attest.predicates.rounds import Freeze, Release, Retirement
from attest.predicates.standing import KeyChange, Retraction
from attest.predicates.statistics import Statistics
from attest.predicates.submission import Submission

KINDS: tuple[type[Predicate], ...] = (
    Benchmark,
    Form,
    Submission,
    Evaluation,
    Freeze,
    Release,
    Retirement,
    GraderAudit,
    Statistics,
    Opening,
    Reproduction,
    Retraction,
    KeyChange,
)
