"""Errors, sorted by whose fault they are, because that decides what is logged and charged."""

from typing import Literal

SubmissionFailure = Literal[
    "not-started",
    "exit-status",
    "time-limit",
    "memory-limit",
    "process-limit",
    "output-limit",
    "no-predictions",
    "bad-predictions",
]
EvaluatorFailure = Literal["interrupted", "sandbox", "grader", "worker", "internal"]


class Refusal(Exception):
    """Nothing was logged or charged. The message names the cause and the fix in a line or two."""


class SubmissionFault(Exception):
    """The run is `failed`. Only `code` is logged: the message may hold text that the run chose."""

    def __init__(self, code: SubmissionFailure, message: str) -> None:
        super().__init__(message)
        self.code = code


class EvaluatorFault(Exception):
    """The run is `aborted` and costs no attempt. Only `code` is logged."""

    def __init__(self, code: EvaluatorFailure, message: str) -> None:
        super().__init__(message)
        self.code = code
