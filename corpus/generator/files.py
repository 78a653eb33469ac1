"""JSON, and the shape of the record file (step 1)."""

import json

from attest.encoding import MAX_DEPTH, MAX_FILE_BYTES, MAX_INTEGER
from attest.predicates.submission import Model
from attest.record import MAX_ENTRIES, MEDIA_TYPE
from corpus.generator.kit import (
    ABSENT,
    GOOD,
    ORIGIN,
    SMALL,
    TRUST,
    changed,
    definition,
    no_score,
    rejected,
    run,
    setting,
    swapped,
    undecided,
    unreadable,
    verified,
)
from tests.forge import Forge


def with_extra(value):
    """A sound record with one more field, outside all that is signed."""
    return swapped(SMALL, b"{", b'{"x":%b,' % value)


def cases():
    whole = Forge(ORIGIN)
    yield verified("plain", "A record as an evaluator writes it.", whole.record(whole.scored()))
    yield verified("compact", "White space and `issuer` are optional.", GOOD)
    yield from _spellings()
    yield from _ambiguities()
    yield from _limits()
    yield from _shapes()


def _spellings():
    reordered = json.loads(SMALL, object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    text = json.dumps(reordered, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
    yield no_score("reformatted", "Keys in reverse order, tabs, CRLF and unescaped text.", text.encode())
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        yield no_score(
            f"{encoding} bom", "With a byte-order mark.", f"\ufeff{SMALL.decode()}".encode(encoding)
        )
        yield no_score(encoding, "With no byte-order mark.", SMALL.decode().encode(encoding))
    name = 'é e\u0301 \U0001f600 \u2028 \x7f \x00\x1f\b\t\n\f\r " \\ / <'
    yield verified("escapes", "RFC 8785 escapes few characters.", run(submission={"model": Model(name)}))
    yield no_score("escaped key", "An escape is no change.", swapped(SMALL, b'"seed"', b'"\\u0073eed"'))
    yield no_score("minus zero", "-0 is the integer 0.", swapped(SMALL, b'"seed":0', b'"seed":-0'))
    odd_keys = {"b": 1, "B": 2, "10": 3, "9": 4, "": 5, "__proto__": {"a": 6}, "\n": 7}
    yield no_score(
        "key order",
        "Keys sort as text, also those that JavaScript treats specially.",
        definition(edit=setting("predicate.x", odd_keys)),
    )


def _ambiguities():
    score = b'"value":"0.8000"'
    for name, about, data in (
        ("duplicate key", "Readers that keep the last see 0.8000.", (score, b'"value":"0.9900",' + score)),
        (
            "duplicate key last",
            "Readers that keep the first see 0.8000.",
            (score, score + b',"value":"0.9900"'),
        ),
    ):
        yield unreadable(name, about, swapped(GOOD, *data))
    yield unreadable("duplicate key escaped", "Compare keys unescaped.", with_extra(b'{"a":1,"\\u0061" :1}'))
    yield no_score(
        "same key elsewhere", "In two objects.", with_extra(b'[{"a":{"a":"\\"a\\":1.5"}},{"a":1}]')
    )
    yield rejected(
        "case variant key",
        "`Value` is another key than `value`, so the statement has changed.",
        swapped(GOOD, score, score + b',"Value":"0.9900"'),
    )
    yield unreadable("case variant field", "Keys match exactly.", swapped(SMALL, b"entries", b"Entries"))
    twins = {"file": "Entries", "entry": "entries.0.Statement", "signature": "entries.0.signature.Sig"}
    for name, path in twins.items():
        yield unreadable(
            f"twin key in {name}", "A reader that ignores case would take it.", changed(SMALL, path, {})
        )
    yield unreadable(
        "key not ascii", "Sorted differently by different readers.", with_extra(b'{"\\u00e9":1}')
    )
    for name, number in (("fraction", b"2.0"), ("exponent", b"2e0"), ("leading zero", b"02")):
        yield unreadable(
            name, "Another spelling of a signed 2.", swapped(SMALL, b'"runs":2', b'"runs":' + number)
        )
    for name, about, value in (
        ("nan", "Python's parser takes this.", b"NaN"),
        ("lone high surrogate", "It has no UTF-8 form.", b'"\\ud83d"'),
        ("lone low surrogate", "A pair in the wrong order.", b'"\\ude00\\ud83d"'),
        ("encoded surrogates", "A pair as two UTF-8 sequences.", b'"\xed\xa0\xbd\xed\xb8\x80"'),
        ("not utf-8", "Latin-1, which must not be replaced silently.", b'"\xe9"'),
        ("raw control character", "JSON forbids it in a string.", b'"\t"'),
    ):
        yield unreadable(name, about, with_extra(value))
    yield unreadable("two documents", "Text after the record.", SMALL + b"{}")
    yield unreadable("cut short", "Half a record.", SMALL[: len(SMALL) // 2])
    yield unreadable("empty", "No bytes.", b"")


def _limits():
    yield no_score("largest integers", "±(2^53 - 1).", with_extra(b"[%d,%d]" % (MAX_INTEGER, -MAX_INTEGER)))
    yield unreadable("integer too large", "2^53.", with_extra(b"%d" % (MAX_INTEGER + 1)))
    yield unreadable("integer too small", "-2^53.", with_extra(b"%d" % (-MAX_INTEGER - 1)))
    yield no_score("deepest", "32 levels.", with_extra(b"[" * (MAX_DEPTH - 1) + b"]" * (MAX_DEPTH - 1)))
    yield unreadable("too deep", "33 levels.", with_extra(b"[" * MAX_DEPTH + b"]" * MAX_DEPTH))
    yield no_score("largest", "Exactly 4 MiB.", SMALL, pad_to=MAX_FILE_BYTES)
    yield unreadable("too large", "One byte over 4 MiB.", SMALL, pad_to=MAX_FILE_BYTES + 1)
    blank = {"statement": {}, "signature": {"keyid": "", "sig": ""}, "index": 0, "proof": []}
    yield unreadable("too many entries", "257.", changed(SMALL, "entries", [blank] * (MAX_ENTRIES + 1)))
    yield unreadable("no entries", "Every check of no entries passes.", changed(SMALL, "entries", []))


def _shapes():
    newer = MEDIA_TYPE.replace("v1", "v2")
    yield undecided("newer format", "Too new is not false.", changed(SMALL, "mediaType", newer))
    yield unreadable("trust file", "A file of another sort.", TRUST)
    yield unreadable("not an object", "Valid JSON.", b"null\n")
    for name, path, value in (
        ("no checkpoint", "checkpoint", ABSENT),
        ("no proof", "entries.0.proof", ABSENT),
        ("no signature", "entries.0.signature", None),
        ("index as text", "entries.0.index", "0"),
        ("index as boolean", "entries.0.index", False),
        ("statement as array", "entries.0.statement", []),
    ):
        yield unreadable(name, f"`{path}` is missing or of the wrong type.", changed(SMALL, path, value))
    yield no_score(
        "unknown fields", "Ignored, and no part of the log entry.", changed(SMALL, "entries.0.signature.x", 1)
    )
    yield verified(
        "unsigned score",
        "A score outside the statement counts for nothing.",
        changed(GOOD, "results", {"metrics": [{"name": "accuracy", "value": "0.9900"}]}),
    )
