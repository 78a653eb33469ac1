"""The reader's own copies of trust files, which alone confer trust: one JSON file per evaluator."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from attest.encoding import pretty
from attest.errors import AttestError, Unreadable
from attest.trust import Trust
from verify_cli.files import read_source, write_whole


def config_folder() -> Path:
    """Where `verify` keeps what it remembers."""
    if chosen := os.environ.get("EVALRECORD_CONFIG"):
        return Path(chosen)
    base = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA")
    return (Path(base) if base else Path.home() / ".config") / "evalrecord"


def file_stem(evaluator: str) -> str:
    """An evaluator chooses its name, so the name is never used as a path."""
    return hashlib.sha256(evaluator.encode(errors="replace")).hexdigest()[:32]


def load_trusted(files: Sequence[str] = ()) -> list[Trust]:
    """The trust files named, or the whole store if none is."""
    trusted: dict[str, Trust] = {}
    for source in files or [str(path) for path in sorted((config_folder() / "trust").glob("*.json"))]:
        trust = _load(source)
        if trusted.setdefault(trust.evaluator, trust).file != trust.file:
            raise Unreadable(
                f"{source} is a second, different trust file for {trust.evaluator}; give only one"
            )
    return list(trusted.values())


def stored(evaluator: str) -> Trust | None:
    path = _path(evaluator)
    return _load(str(path)) if path.exists() else None


def store(trust: Trust) -> None:
    path = _path(trust.evaluator)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, pretty(trust.file))


def remove(evaluator: str) -> None:
    try:
        _path(evaluator).unlink()
    except FileNotFoundError:
        raise Unreadable(f"{evaluator} is not in your trust store; see `verify trust list`") from None


def _path(evaluator: str) -> Path:
    return config_folder() / "trust" / f"{file_stem(evaluator)}.json"


def _load(source: str) -> Trust:
    try:
        return Trust.parse(read_source(source))
    except AttestError as error:
        raise type(error)(f"the trust file {source} is of no use: {error}") from None
