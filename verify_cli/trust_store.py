"""Reading the reader's own copies of trust files, which alone confer trust: one JSON file per evaluator."""
# Importing pathlib would slow the check of one record noticeably.
# ruff: noqa: PTH111, PTH112, PTH117, PTH118, PTH208

import os
from collections.abc import Sequence

from attest.errors import AttestError, Unreadable
from attest.trust import Trust
from verify_cli.files import read_source


def config_folder(part: str) -> str:
    """Where `verify` keeps one part of what it remembers."""
    if chosen := os.environ.get("EVALRECORD_CONFIG"):
        return os.path.join(chosen, part)
    base = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or os.path.expanduser("~/.config")
    if not os.path.isabs(base):
        # Or whoever filled the current folder would say whom the reader trusts.
        raise Unreadable(f"the folder for settings, {base}, is no absolute path; set EVALRECORD_CONFIG")
    return os.path.join(base, "evalrecord", part)


def load_trusted(files: Sequence[str] = ()) -> list[Trust]:
    """The trust files named, or the whole store if none is."""
    if not files and os.path.isdir(store := config_folder("trust")):
        files = [os.path.join(store, name) for name in sorted(os.listdir(store)) if name.endswith(".json")]
    trusted: dict[str, Trust] = {}
    for source in files:
        try:
            trust = Trust.parse(read_source(source))
        except AttestError as error:
            raise type(error)(f"the trust file {source} is of no use: {error}") from None
        if trusted.setdefault(trust.evaluator, trust).file != trust.file:
            raise Unreadable(
                f"{source} is a second, different trust file for {trust.evaluator}; give only one"
            )
    return list(trusted.values())
