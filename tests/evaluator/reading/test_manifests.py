from decimal import Decimal

import pytest

from evaluator.errors import Refusal
from evaluator.reading.manifests import MAX_MANIFEST_BYTES, Manifest, read_manifest


class Engine(Manifest):
    power: Decimal


class Car(Manifest):
    name: str
    engine: Engine | None = None


CLEAN = 'name = "Käfer"\n\n[engine]\npower = 0.1000000000000000000001\n'


def read(tmp_path, data):
    (tmp_path / "car").write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_manifest(tmp_path / "car", Car, shown_as="car.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_reads_what_windows_editors_save_without_rounding(tmp_path, encoding, line_end):
    car = read(tmp_path, CLEAN.replace("\n", line_end).encode(encoding))
    assert (car.name, car.engine.power) == ("Käfer", Decimal("0.1000000000000000000001"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            CLEAN.replace("power", "powr"),
            "car.toml, line 4: unknown key 'engine.powr'. Did you mean 'power'?",
        ),
        (CLEAN.replace("[engine]", "[engin]"), "line 3: unknown key 'engin'. Did you mean 'engine'?"),
        ('[engine]\npower = 1\nname = "x"', "line 3: unknown key 'engine.name'. It belongs at the top"),
        ('name = "x"\n[engine]', "line 2: 'engine.power' is missing. Add it under [engine]."),
        ("name = 1", "line 1: 'name' must be text in quotes"),
        ('name = "x"\nname = "y"\n', "line 2"),
        ('name = "x"\n"\\u001b[2J" = 1', "unknown key '\\x1b[2J'"),
        (CLEAN.encode("cp1252"), "line 1: this is not Unicode text"),
        pytest.param("name = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("name = " + "9" * 5000, "too long", id="long number"),
        pytest.param("#" * (MAX_MANIFEST_BYTES + 1), "limit of 256 KiB", id="large"),
    ],
)
def test_a_refusal_names_the_place_and_the_fix(tmp_path, data, message):
    with pytest.raises(Refusal) as refusal:
        read(tmp_path, data)
    assert message in str(refusal.value)


def test_an_absent_manifest_is_refused(tmp_path):
    with pytest.raises(Refusal, match="no such file"):
        read_manifest(tmp_path / "car.toml", Car)
