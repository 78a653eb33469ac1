"""Run untrusted commands with no network, no sight of the evaluator's files, and limits that hold."""

from evaluator.sandbox.base import Sandbox
from evaluator.sandbox.choice import Diagnosis, choose_sandbox, diagnose
from evaluator.sandbox.finished import Conduct, Ending, Enforced, Finished
from evaluator.sandbox.job import Inside, Job, Limits
from evaluator.sandbox.running import Running

__all__ = [
    "Conduct",
    "Diagnosis",
    "Ending",
    "Enforced",
    "Finished",
    "Inside",
    "Job",
    "Limits",
    "Running",
    "Sandbox",
    "choose_sandbox",
    "diagnose",
]
