"""What came of an attempt."""

from typing import Literal

from msgspec import field

from attest.predicates.base import Count, DecimalText, Digest, Part, Positive, Predicate

Outcome = Literal["reproduced", "unstable", "failed", "aborted"]
ClaimVerdict = Literal["confirmed", "overstated", "understated", "undefined"]


class Metric(Part):
    """A value and its 95% interval. What is undefined or withheld is null, and `method` says which."""

    name: str
    value: DecimalText | None
    low: DecimalText | None
    high: DecimalText | None
    method: str


class DomainResults(Part):
    name: str
    items: Positive
    metrics: tuple[Metric, ...]


class Transcript(Part):
    root: Digest
    sum: Count | None  # right samples; null if the grader has no right and wrong


class SampleCounts(Part):
    """How the samples of a code benchmark fared."""

    passed: Count
    wrong: Count
    error: Count
    timeout: Count


class CheckedClaim(Part):
    metric: str
    claimed: DecimalText
    measured: DecimalText | None
    verdict: ClaimVerdict


class CheckedBar(Part):
    value: DecimalText
    cleared: bool | None  # null if the headline is undefined


class Results(Part):
    items: Positive
    missing: Count | None  # samples with no readable answer
    metrics: tuple[Metric, ...]
    domains: tuple[DomainResults, ...]
    transcript: Transcript | None
    samples: SampleCounts | None = None
    claims: tuple[CheckedClaim, ...] = ()
    bar: CheckedBar | None = None


class Limit(Part):
    name: str  # time (ms), memory (bytes), processes, output (bytes)
    value: Count
    mechanism: str


class Enforced(Part):
    sandbox: str
    version: str
    network: Literal["none"]
    limits: tuple[Limit, ...]


class Conduct(Part):
    """Attempts counted from outside the run. They were refused; the counts are observations."""

    network: Count
    forbidden_paths: Count


class ObservedRun(Part):
    time_ms: Count
    peak_memory_bytes: Count | None
    conduct: Conduct | None  # null if it was not watched


class Package(Part):
    name: str
    version: str


class Environment(Part):
    prepared: str | None  # the operator's name for it, if the operator supplied it
    dir_hash: Digest = field(name="dirHash")
    packages: tuple[Package, ...]


class Runtime(Part):
    evalrecord: str
    python: str
    system: str
    environment: Environment | None  # null: the standard library only


class Hardware(Part):
    architecture: str
    cpu: str | None
    cores: Positive
    memory_bytes: Count


class Findings(Part):
    """Everything that running code could steer, and so everything that a policy withholds."""

    failure: str | None
    results: Results | None
    observed: tuple[ObservedRun, ...] | None


class Evaluation(Predicate, kw_only=True):
    kind = "evaluation"

    submission: Digest
    form: Digest
    experiment: Digest
    outcome: Outcome
    failure: str | None
    results: Results | None
    observed: tuple[ObservedRun, ...] | None
    withheld: Digest | None = None  # a salted commitment to the findings
    # These are null when the evaluator died before it could say.
    conditions: Enforced | None
    runtime: Runtime | None
    hardware: Hardware | None
    worker: str | None = None
