"""Where `verify` writes down what it knows of an evaluator."""

import hashlib
from pathlib import Path

from verify_cli.trust_store import config_folder


def trust_file(evaluator: str) -> Path:
    return Path(config_folder("trust"), f"{_stem(evaluator)}.json")


def log_folder(evaluator: str) -> Path:
    return Path(config_folder("logs"), _stem(evaluator))


def _stem(evaluator: str) -> str:
    """An evaluator chooses its name, so the name is never used as a path."""
    return hashlib.sha256(evaluator.encode(errors="replace")).hexdigest()[:32]
