"""Write docs/schemas from the types that the verifier reads, so that the two cannot differ."""

import json
from pathlib import Path
from typing import Any

import msgspec

from attest import record, trust
from attest.statement import PREDICATE_TYPES, STATEMENT_TYPE

FOLDER = Path(__file__).resolve().parent.parent / "docs/schemas"


def schemas() -> dict[str, str]:
    """Each file's text, by its name."""
    documents = {
        "record": _file(record.UnverifiedRecord, record.MEDIA_TYPE),
        "trust": _file(trust.TrustFile, trust.MEDIA_TYPE),
        "statement": _statement(),
    }
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": json.dumps(dialect | schema, indent=1) + "\n"
        for name, schema in documents.items()
    }


def _file(shape: type, media_type: str) -> dict[str, Any]:
    named = {"required": ["mediaType"], "properties": {"mediaType": {"const": media_type}}}
    return named | msgspec.json.schema(shape)


def _statement() -> dict[str, Any]:
    references, definitions = msgspec.json.schema_components(PREDICATE_TYPES.values())
    digest = {"type": "object", "required": ["sha256"]}
    subject = {"type": "object", "required": ["name", "digest"], "properties": {"digest": digest}}
    return {
        "type": "object",
        "required": ["_type", "subject", "predicateType", "predicate"],
        "properties": {
            "_type": {"const": STATEMENT_TYPE},
            "subject": {"type": "array", "minItems": 1, "items": subject},
        },
        "oneOf": [
            {"properties": {"predicateType": {"const": name}, "predicate": reference}}
            for name, reference in zip(PREDICATE_TYPES, references, strict=True)
        ],
        "$defs": definitions,
    }


if __name__ == "__main__":
    for name, text in schemas().items():
        (FOLDER / name).write_text(text)
