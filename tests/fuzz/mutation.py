"""Random changes to a file: to its bytes, its words, or its values if it is JSON."""

import json
import re

NUMBERS = (0, 1, 2, -1, 5, 100, 256, 1000, 1001, 65_536, 2**31, 2**32, 10**12, 2**53 - 1, -(2**53) + 1)
DECIMALS = (
    "0",
    "-0",
    "1",
    "0.0000",
    "1.0000",
    "-0.5000",
    "0.5",
    "9" * 64,
    "0." + "0" * 61 + "1",
    "1e9",
    "NaN",
)
TIMES = ("0000-00-00T00:00:00Z", "0001-01-01T00:00:00Z", "2026-02-30T24:60:60Z", "9999-12-31T23:59:59Z")
TEXTS = (
    "",
    " ",
    "\0",
    "\n",
    "\x1b[2J",
    "\u202e",
    "\u2028",
    "\U0001f600",
    "\u0663",
    "\xb2",
    "<&'\"",
    "x" * 300,
)
NAMES = ("accuracy", "pass@1", "pass@0", "pass@", "mae", "../x", "{0}", "%s", "0" * 64)
OTHERS = (None, True, False, [], {}, [[]], [None], 0.5)
WORDS = (
    *(str(value).encode() for value in (*NUMBERS, *DECIMALS, *TEXTS, *NAMES, 2**63, 2**64, "9" * 5000)),
    *(
        b"\r",
        b"\n\n",
        b"\xff",
        b"\xef\xbb\xbf",
        b"\xed\xa0\x80",
        b"\\ud800",
        b"\\u0000",
        b"[" * 2000,
        b"(" * 600,
    ),
    *(
        b'""',
        b"[]",
        b"{}",
        b"true",
        b"null",
        b"inf",
        b"nan",
        b"1e999999999",
        b"1979-05-27",
        b"0x" + b"f" * 5000,
    ),
    *(bytes([sign]) for sign in b"\"',;\t\\#=./*"),
)


def mutate(data, other, random, *, values_only=False):
    """`other` is another input of the same sort, to borrow from."""
    if values_only or random.random() < 0.8:
        try:
            return _change_value(json.loads(data), json.loads(other), random)
        except (ValueError, RecursionError):
            pass
    return _change_bytes(data, other, random)


def _change_bytes(data, other, random):
    pattern = random.choice((rb".", rb"[\w+/.-]+|.", rb'"[^"\n]*"|\w+|.', rb"[^\n]*\n|.+"))
    parts, borrowed = (re.findall(pattern, each, re.DOTALL) or [b""] for each in (data, other))
    place = random.randrange(len(parts))
    own, new = (
        parts[place],
        random.choice((random.choice(WORDS), random.choice(borrowed), random.randbytes(1))),
    )
    if random.random() < 0.03:
        return b"".join(parts[:place])
    parts[place] = random.choice((new, new, own + new, b"", own * 2))
    return b"".join(parts)


def _change_value(document, other, random):
    places, borrowed = list(_places(document)), list(_places(other))
    if not places or not borrowed:
        raise ValueError("there is no value to change")
    parent, key = random.choice(places)
    choice = random.random()
    if choice < 0.1:
        del parent[key]
    elif choice < 0.2 and isinstance(parent, list):
        parent.insert(random.randrange(len(parent)), parent[key])
    elif choice < 0.3 and isinstance(parent, dict):
        siblings = [each for each, _ in borrowed if isinstance(each, dict) and key in each]
        donor = random.choice(siblings or [parent])
        name = random.choice(list(donor))
        parent[name] = donor[name]
    elif choice < 0.5:
        namesakes = [place for place in borrowed if place[1] == key]
        donor, name = random.choice(namesakes or borrowed)
        parent[key] = donor[name]
    else:
        parent[key] = random.choice(_like(parent[key]) if choice < 0.9 else OTHERS + NUMBERS + TEXTS)
    return json.dumps(document).encode()


def _places(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from _places(node[key])


def _like(value):
    """Values of the same type, which get past a schema to the code behind it."""
    if isinstance(value, bool):
        return (not value,)
    if isinstance(value, int):
        return (*NUMBERS, value - 1, value + 1)
    if isinstance(value, list):
        return ([], value[:1], value * 2, value[::-1])
    if not isinstance(value, str):
        return (None, {}, *NUMBERS[:4], *DECIMALS[:4], "@0", "@3")
    if re.fullmatch(r"@\d+|[0-9a-f]{64}", value):  # a citation; see stories.py
        return (None, "0" * 64, *(f"@{position}" for position in range(10)))
    if re.fullmatch(r"-?[0-9.]+", value):
        return (None, *DECIMALS)
    return TIMES if value.endswith("Z") else (None, *TEXTS, *NAMES)
