"""Digests that tie statements together: the experiment, withheld findings, a generator's seed."""

import hashlib
import hmac
from typing import Any

from attest.encoding import canonical, digest


def derive(secret: bytes, purpose: str, name: str = "") -> bytes:
    """A value that reveals nothing about the secret, or about any other value derived from it."""
    return hmac.digest(secret, f"evalrecord/v1/{purpose}\0{name}".encode(), "sha256")


def experiment_id(definition: dict[str, Any], form: dict[str, Any], submission: dict[str, Any]) -> str:
    """What was run, leaving out when, where and by whom. The arguments are JSON values as signed."""
    return digest(
        {
            "model": submission["model"],
            "source": submission["source"]["dirHash"],
            "command": submission["command"],
            "path": submission["source"]["path"],
            "items_root": form["items_root"],
            "public_files": form["public_files"],
            "grader": definition["grader"],
            "conditions": definition["conditions"],
        }
    )


def commit_to_findings(salt: bytes, findings: Any) -> str:
    return hashlib.sha256(salt + canonical(findings)).hexdigest()


def commit_to_salt(generator_salt: bytes) -> str:
    return derive(generator_salt, "salt-commitment").hex()


def generator_seed(generator_salt: bytes, log_root: str, beacon: str | None) -> bytes:
    """Nobody knows this before the last submission is logged, since the root covers that submission."""
    return derive(generator_salt, "generator-seed", f"{log_root}\0{beacon or ''}")
