"""`verify --extract`, read by other people's tools."""

import subprocess
import sys
from pathlib import Path

import pytest

from attest.envelope import log_entry
from tests import needs
from tests.verify_cli.log.lying import LyingLog
from tests.world import verify

EVALUATION = "urn:evalrecord:evaluation:v1"


@pytest.fixture
def forge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    forge = LyingLog(tmp_path)  # which writes trust.json
    Path("record.json").write_bytes(forge.record(forge.scored()))
    verify("record.json", "--trust", "trust.json", "--extract", "out").expect(0)
    return forge


def inflate(forge):
    _, statement, signature = list(forge.logged.values())[-1]
    Path("out/envelope.json").write_bytes(log_entry(statement.payload.replace(b"0.80", b"0.90"), signature))


def succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


def test_the_envelope_is_the_logged_bytes(forge):
    assert Path("out/envelope.json").read_bytes() == forge.entries[-1]


def test_cosign_checks_the_signature_the_type_and_the_source(forge):
    source = list(forge.logged.values())[-1][1].raw["subject"][0]["digest"]["sha256"]
    command = [needs.program("cosign"), "verify-blob-attestation", "--key=out/key.pem"]
    command += ["--signature=out/envelope.json", "--insecure-ignore-tlog", "--new-bundle-format=false"]
    command += ["--digestAlg=sha256"]
    assert succeeds(*command, f"--type={EVALUATION}", f"--digest={source}")
    assert not succeeds(*command, f"--type={EVALUATION}", f"--digest={'0' * 64}")
    assert not succeeds(*command, "--type=urn:evalrecord:submission:v1", f"--digest={source}")
    inflate(forge)
    assert not succeeds(*command, f"--type={EVALUATION}", f"--digest={source}")


def test_proofbundle_checks_the_inclusion(forge):
    needs.module("proofbundle")
    command = [Path(sys.executable).with_name("proofbundle"), "verify-proof", "out/entry.tlog-proof"]
    command += ["--payload-file=out/envelope.json", f"--log-vkey={forge.log_key.verifier}"]
    assert succeeds(*command)
    inflate(forge)
    assert not succeeds(*command)


def test_nothing_is_extracted_from_a_strangers_or_an_altered_record(forge):
    assert "nothing was extracted" in verify("record.json", "--extract", "again").expect(3).err
    Path("record.json").write_text(Path("record.json").read_text().replace("0.8000", "0.9000"))
    verify("record.json", "--trust", "trust.json", "--extract", "again").expect(1)
    verify("record.json", "record.json", "--extract", "again").expect(2)
    assert not Path("again").exists()
