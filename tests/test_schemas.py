import json

import pytest

from tests.needs import module
from tools.write_schemas import FOLDER, schemas


def validator(name):
    return module("jsonschema").Draft202012Validator(json.loads((FOLDER / f"{name}.schema.json").read_text()))


def test_the_published_schemas_are_those_of_the_types():
    published = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert published == schemas(), "run `python -m tools.write_schemas`"


@pytest.fixture
def record(world):
    world.add()
    world.run(world.repository()).expect(0)
    return json.loads(world.record.read_text())


def test_a_real_record_fits_them_and_a_misshapen_one_does_not(record):
    validator("record").validate(record)
    validator("trust").validate(record["issuer"])
    for entry in record["entries"]:
        validator("statement").validate(entry["statement"])

    evaluation = record["entries"][0]["statement"]
    evaluation["predicate"]["results"]["metrics"][0]["value"] = 0.95
    assert not validator("statement").is_valid(evaluation)
    assert not validator("record").is_valid(record | {"mediaType": "text/plain"})
