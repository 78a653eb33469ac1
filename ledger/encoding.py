"""Base64 and decimals with one spelling per value. Python's own parsers accept many."""

import binascii

from ledger.errors import Malformed

MAX_INTEGER = 2**63 - 1
_MAX_DIGITS = len(str(MAX_INTEGER))


def b64encode(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode("ascii")


def b64decode(text: str) -> bytes:
    """Read standard, padded base64: "QQ==", never "QQ" or "QR=="."""
    try:
        data = binascii.a2b_base64(text)
        if b64encode(data) == text:
            return data
    except ValueError:
        pass
    raise Malformed(f"not standard padded base64: {text[:48]!r}")


def parse_decimal(text: str) -> int:
    """Read a whole number up to 2^63 - 1: "42", never "042" or "+42"."""
    if text.isascii() and text.isdigit() and len(text) <= _MAX_DIGITS:
        value = int(text)
        if str(value) == text and value <= MAX_INTEGER:
            return value
    raise Malformed(f"not a plain decimal number below 2^63: {text[:32]!r}")
