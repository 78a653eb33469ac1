"""The options by which a reader says whom they trust, for `verify` and for `verify log`."""

import argparse
import json
from functools import partial

from attest.encoding import check_size
from attest.errors import AttestError, Unreadable
from ledger.errors import Malformed
from ledger.policy import Policy
from verify_cli.files import read_source
from verify_cli.render import terminal_width


def trusting_parser(command: str, description: str, epilog: str) -> argparse.ArgumentParser:
    # Given no width, argparse imports shutil and three compressors to find one.
    layout = partial(argparse.RawDescriptionHelpFormatter, width=terminal_width() - 2)
    parser = argparse.ArgumentParser(
        prog=command, description=description, epilog=epilog, formatter_class=layout, allow_abbrev=False
    )
    option = parser.add_argument
    option("--trust", action="append", default=[], metavar="FILE", help="trust this, in place of your store")
    option("--policy", metavar="FILE", help="demand cosignatures from the witnesses in this tlog-policy file")
    return parser


def read_policy(source: str | None) -> Policy | None:
    if source is None:
        return None
    try:
        check_size(data := read_source(source))
        return Policy.parse(data.decode(json.detect_encoding(data)))
    except (AttestError, Malformed, UnicodeError) as error:
        raise Unreadable(f"the policy {source} is of no use: {error}") from None
