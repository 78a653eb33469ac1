"""The `verify` command, and the same checks for programs: bytes in, verdict out."""

from verify_cli.report import TrustLine
from verify_cli.verification import Expectations, Verification, verify_record

__all__ = ["Expectations", "TrustLine", "Verification", "verify_record"]
