"""The first step of an evaluation: fix and store all that a submission consists of, before any is logged."""

from evaluator.submission.candidate import Candidate, Fetching, Request, prepare

__all__ = ["Candidate", "Fetching", "Request", "prepare"]
