"""The end of a round: submissions close, withheld results open, a form's secret is given up."""

from attest.predicates.base import Digest, Evidence, Positive
from attest.predicates.evaluation import Findings


class Freeze(Evidence, frozen=True, kw_only=True):
    kind = "freeze"
    about_kind = "benchmark"

    # The log just before this entry. Its root covers every submission, and seeds a generated form.
    log_size: Positive
    log_root: Digest


class Release(Evidence, frozen=True, kw_only=True):
    kind = "release"
    about_kind = "evaluation"

    freeze: Digest
    salt: Digest
    findings: Findings


class Retirement(Evidence, frozen=True, kw_only=True):
    kind = "retirement"
    about_kind = "form"

    salt: Digest
    generator_salt: Digest | None  # if the form was generated
