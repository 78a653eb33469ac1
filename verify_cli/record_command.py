"""`verify FILE|URL...`."""

import argparse
import json
import os
import re
import shutil
import sys

from attest.errors import AttestError, Unreadable
from ledger.errors import Malformed
from ledger.policy import Policy
from verify_cli.files import read_source
from verify_cli.render import Screen
from verify_cli.report import QUESTIONS
from verify_cli.trust_store import load_trusted
from verify_cli.verification import Expectations, refusal, verify_record

_EPILOG = """\
other commands:
  verify trust add|list|remove   say which evaluators you trust

exit codes (with several records, the lowest that is not 0):
  0 verified    a trusted evaluator reproduced this score
  1 rejected    forged, altered, retracted, or not what you expect
  2 unreadable  no record, or wrong usage
  3 undecided   unknown evaluator, unknown version, or the log is out of reach
  4 no-score    authentic, but failed, unstable, aborted or withheld
"""
_WIDEST = 120


def run(argv: list[str]) -> int:
    arguments = _parser().parse_intermixed_args(argv)
    trusted = load_trusted(arguments.trust)
    expect = Expectations(
        commit=arguments.commit,
        benchmark=arguments.benchmark,
        require=tuple(arguments.require),
        policy=read_policy(arguments.policy) if arguments.policy is not None else None,
    )
    screen = terminal_screen()
    failures = set()
    for position, source in enumerate(arguments.records):
        try:
            verification = verify_record(read_source(source), trusted, expect)
        except AttestError as error:
            verification = refusal(error)
        if arguments.json:
            print(json.dumps(verification.as_json()))
        else:
            print(("\n" if position else "") + screen.render(verification, source))
        failures.add(verification.exit_code)
    return min(failures - {0}, default=0)


def terminal_screen() -> Screen:
    colour = (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM", "dumb") != "dumb"
    )
    return Screen(min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST), colour=colour)


def read_policy(source: str) -> Policy:
    try:
        data = read_source(source)
        return Policy.parse(data.decode(json.detect_encoding(data)))
    except (AttestError, Malformed, UnicodeError) as error:
        raise Unreadable(f"the policy {source} is of no use: {error}") from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="verify",
        description="Check a benchmark record offline, and say what is proved and what is still trusted.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    option = parser.add_argument
    option("records", nargs="+", metavar="FILE|URL", help="a record; - reads standard input")
    option("--trust", action="append", default=[], metavar="FILE", help="trust this, in place of your store")
    option("--json", action="store_true", help="print one line of JSON for each record")
    option("--commit", type=_commit, metavar="SHA", help="reject a record of another commit")
    option("--benchmark", metavar="NAME", help="reject a record of another benchmark (NAME or NAME@VERSION)")
    option(
        "--require",
        action="append",
        default=[],
        choices=QUESTIONS,
        metavar="ID",
        help="reject unless this line of the report is checked or corroborated",
    )
    option("--policy", metavar="FILE", help="demand cosignatures from the witnesses in this tlog-policy file")
    return parser


def _commit(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{7,64}", text):
        raise argparse.ArgumentTypeError(
            "give a commit id of at least 7 hexadecimal digits, not a branch or tag"
        )
    return text
