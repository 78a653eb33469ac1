"""Checks by someone else: which items were revealed to them, and what they found."""

from attest.predicates.base import Count, Digest, Evidence, Predicate


class Opening(Evidence, frozen=True, kw_only=True):
    kind = "opening"
    about_kind = "evaluation"

    positions: tuple[Count, ...]
    digest: Digest  # of what was revealed


class Reproduction(Predicate, frozen=True, kw_only=True):
    """Its `about` is an evaluation in another evaluator's log, so it rests on nothing in its own."""

    kind = "reproduction"

    about: Digest
