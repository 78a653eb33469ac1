"""What we write is accepted by programs that share no code with ours."""

import json
import os
import subprocess
import sys
from pathlib import Path

from ledger.checkpoint import Checkpoint, peek_unverified, sign_checkpoint
from ledger.cosignature import cosign
from ledger.encoding import b64encode
from ledger.merkle import leaf_hash
from ledger.proof_file import ProofFile
from tests import needs
from tests.ledger.support import LOG, ORIGIN, entries, witness_signer

GOPATH = Path("/usr/share/gocode")


def test_go_accepts_our_notes_and_both_proofs(large_export):
    go = needs.program("go")
    if not (GOPATH / "src/golang.org/x/mod").is_dir():
        needs.absent("the Debian package golang-golang-x-mod-dev is not installed")
    log, _ = large_export
    pairs = [(index, size) for size in range(1, 18) for index in range(size)]
    pairs += [(index, 70_000) for index in (0, 255, 65_535, 65_536, 69_999)]
    claims = [
        {
            "Key": str(LOG.verifier),
            "Note": sign_checkpoint(Checkpoint(ORIGIN, size, log.root(size)), LOG),
            "Index": index,
            "Size": size,
            "Entry": log.entry(index),
            "Root": log.root(size),
            "OldRoot": log.root(index + 1),
            "Inclusion": log.inclusion_proof(index, size),
            "Consistency": log.consistency_proof(index + 1, size),
        }
        for index, size in pairs
    ]
    forged = claims[-1] | {"Note": "x" + claims[-1]["Note"], "Root": bytes(32)}
    verdicts = subprocess.check_output(
        [go, "run", Path(__file__).with_name("check_with_go.go")],
        input=json.dumps([*claims, forged], default=b64encode),
        env=os.environ | {"GO111MODULE": "off", "GOPATH": str(GOPATH), "CGO_ENABLED": "0"},
        text=True,
    )
    assert verdicts.splitlines() == ["true true true"] * len(claims) + ["false false false"]


def test_tlog_scales_reads_an_export_of_70000_entries(large_export):
    backend, reader, signing = (
        needs.module(f"tlog_scales.{name}") for name in ("backend", "reader", "signing")
    )
    log, folder = large_export
    client = reader.TilesReader(backend.LocalBackend(folder))
    checkpoint = client.get_checkpoint()
    checkpoint.verify(signing.Vkey.from_string(str(LOG.verifier)))
    assert (checkpoint.size, checkpoint.root_hash) == (70_000, client.calculate_root_hash())
    assert [client.get_entry(index) for index in range(70_000)] == entries(70_000)
    for index in range(1, 70_000, 4999):
        client.get_inclusion_proof(index, 70_000).check(
            leaf_hash(client.get_entry(index)), checkpoint.root_hash
        )
        client.get_consistency_proof(index, 70_000).check(log.root(index), checkpoint.root_hash)


def test_proofbundle_accepts_our_cosigned_proof_file(large_export, tmp_path):
    needs.module("proofbundle")
    log, _ = large_export
    witnesses = [witness_signer("a"), witness_signer("b")]
    note = log.checkpoint(LOG)
    note += "".join(str(cosign(peek_unverified(note).text, witness, 1_700_000_000)) for witness in witnesses)
    (tmp_path / "proof").write_bytes(str(ProofFile(1234, log.inclusion_proof(1234, 70_000), note)).encode())
    command = [Path(sys.executable).with_name("proofbundle"), "verify-proof", "proof", "--payload-file=entry"]
    command += [f"--log-vkey={LOG.verifier}", f"--expected-origin={ORIGIN}", "--threshold=2"]
    command += [f"--witness-vkey={witness.verifier}" for witness in witnesses]
    for index, status in [(1234, 0), (1235, 1)]:
        (tmp_path / "entry").write_bytes(log.entry(index))
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
