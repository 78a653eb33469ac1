"""The instrument: a benchmark's rules, and each set of items that it is run on."""

from typing import Literal

from attest.predicates.base import Count, DecimalText, Digest, Part, Positive, Predicate, Setting


class DomainCount(Part):
    name: str
    items: Count


class Blueprint(Part):
    description: str | None
    domains: tuple[DomainCount, ...]


class Grader(Part):
    name: str
    version: Positive
    settings: tuple[Setting, ...] = ()
    digest: Digest | None = None  # the dirHash of a custom grader's folder


class MetricSpec(Part):
    name: str
    direction: Literal["higher", "lower"]  # which is better


class Conditions(Part):
    samples: Positive
    runs: Positive
    tolerance: DecimalText
    seed: Count
    time_limit_ms: Positive
    memory_bytes: Positive


class Policy(Part):
    disclosure: Literal["exact", "ladder", "sealed"]
    decimals: Count
    bar: DecimalText | None = None


class Definition(Part):
    name: str
    version: str
    visibility: Literal["private", "public"]
    independence: Literal["third-party", "owner", "self"] | None
    blueprint: Blueprint | None
    grader: Grader
    metrics: tuple[MetricSpec, ...]  # the first is the headline
    conditions: Conditions
    policy: Policy

    @property
    def title(self) -> str:
        return f"{self.name}@{self.version}"


class Benchmark(Predicate, kw_only=True):
    kind = "benchmark"

    definition: Definition


class Form(Predicate, kw_only=True):
    kind = "form"

    benchmark: Digest
    number: Positive
    items_root: Digest
    items: Positive
    domains: tuple[DomainCount, ...]
    clusters: Positive | None
    public_files: Digest | None  # dirHash
