"""Times and sizes as people write them in a manifest: "90s", "4GiB"."""

import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BeforeValidator

_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "min": 60_000, "h": 3_600_000, "d": 86_400_000}
_BYTES = {"mb": 10**6, "gb": 10**9, "tb": 10**12, "mib": 2**20, "gib": 2**30, "tib": 2**40}
TIME_LIMITS_MS = range(100, 30 * _MILLISECONDS["d"] + 1)
MEMORY_LIMITS_BYTES = range(16 * _BYTES["mib"], 64 * _BYTES["tib"] + 1)


def milliseconds(value: Any) -> int:
    expected = 'a time with its unit, from "100ms" to "30d", such as "90s", "10m" or "2h"'
    return _quantity(value, _MILLISECONDS, TIME_LIMITS_MS, expected)


def memory_bytes(value: Any) -> int:
    expected = 'a size with its unit, from "16MiB" to "64TiB", such as "512MiB", "4GiB" or "4GB"'
    return _quantity(value, _BYTES, MEMORY_LIMITS_BYTES, expected)


# Text with one spelling for each value, for settings that are logged and hashed as text.
Duration = Annotated[str, BeforeValidator(lambda value: f"{milliseconds(value)}ms")]
Size = Annotated[str, BeforeValidator(lambda value: f"{memory_bytes(value) // _BYTES['mib']}MiB")]


def _quantity(value: Any, units: dict[str, int], allowed: range, expected: str) -> int:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,6})?) ?([a-z]+)", str(value).strip().lower())
    if (
        not found
        or found[2] not in units
        or (amount := int(Decimal(found[1]) * units[found[2]])) not in allowed
    ):
        raise ValueError(f"must be {expected}")
    return amount
