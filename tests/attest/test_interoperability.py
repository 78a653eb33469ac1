"""Other people's code reads what we sign."""

import base64
import json

import pytest

from attest.envelope import keyid_of, pae
from attest.errors import Rejected
from attest.log_entries import split_unverified
from tests.forge import Forge
from tests.needs import module, shared


@pytest.fixture
def forge():
    forge = Forge()
    forge.scored()
    return forge


def test_securesystemslib_accepts_our_envelopes_and_not_an_altered_one(forge):
    dsse, signer = module("securesystemslib.dsse"), module("securesystemslib.signer")
    ours = forge.statement_key.verifier
    key = signer.SSlibKey(keyid_of(ours), "ed25519", "ed25519", {"public": ours.public_key.hex()})
    for entry in forge.entries:
        envelope = dsse.Envelope.from_dict(json.loads(entry))
        assert list(envelope.verify([key], 1)) == [key.keyid]
        envelope.payload += b" "
        with pytest.raises(module("securesystemslib.exceptions").VerificationError):
            envelope.verify([key], 1)


def test_in_toto_accepts_our_statements(forge):
    statements, messages = (
        module("in_toto_attestation.v1.statement"),
        module("in_toto_attestation.v1.statement_pb2"),
    )
    for entry in forge.entries:
        payload = base64.b64decode(json.loads(entry)["payload"])
        message = module("google.protobuf.json_format").Parse(payload, messages.Statement())
        statements.Statement.copy_from_pb(message).validate()
        assert message.predicate_type.startswith("urn:evalrecord:")


def test_the_signed_bytes_are_those_of_the_dsse_example():
    vector = shared("vectors/dsse/hello-world.json").read_text()
    assert json.dumps(pae(b"hello world", "http://example.com/HelloWorld").decode()) in vector


def test_an_envelope_has_one_spelling_in_the_log(forge):
    entry = forge.entries[0]
    assert split_unverified(entry)[0]["predicateType"] == "urn:evalrecord:benchmark:v1"
    with pytest.raises(Rejected, match="canonical"):
        split_unverified(json.dumps(json.loads(entry)).encode())
