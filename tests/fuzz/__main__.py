"""`python -m tests.fuzz TARGET SECONDS`: fuzz one target under atheris, for that much CPU time."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["attest", "evaluator", "ledger", "verify_cli"]):
    from tests.fuzz.targets import TARGETS, Hang

MAX_INPUT_BYTES = 2**15
MAX_MEMORY_MIB = 1024


class Campaign:
    """Goes on after a finding, and keeps the first input that failed at each line."""

    def __init__(self, name, seconds, folder):
        self.name, self.target, self.folder = name, TARGETS[name], folder
        self.seeds, self.outcomes, self.findings = self.target.seeds(), Counter(), set()
        self.start, self.seconds = time.process_time(), seconds

    def attempt(self, data):
        try:
            self.outcomes[self.target.outcome(data)] += 1
        except (Exception, Hang) as error:
            self.outcomes["failed"] += 1
            self._keep(data, error)
        if (spent := time.process_time() - self.start) >= self.seconds:
            runs, findings = self.outcomes.total(), len(self.findings)
            print(
                f"{self.name}: {runs} runs in {spent:.0f} CPU s, {findings} findings; {dict(self.outcomes)}"
            )
            sys.stdout.flush()
            os._exit(bool(findings))  # libFuzzer has no other way to stop

    def mutate(self, data, max_size, seed):
        random = Random(seed)
        if random.random() < 0.3:  # most inputs that atheris keeps are refusals, which seldom lead deeper
            data = random.choice(self.seeds)
        if not self.target.values_only and random.random() < 0.4:
            return atheris.Mutate(data, max_size)
        return self.target.mutate(data, random.choice(self.seeds), random)[:max_size]

    def _keep(self, data, error):
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
        if place not in self.findings:
            self.findings.add(place)
            (self.folder / place).write_bytes(data)
            print(
                f"Found {self.folder / place}",
                *traceback.format_exception(error, limit=-6),
                sep="\n",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("seconds", type=float)
    parser.add_argument(
        "--folder", type=Path, help="keeps findings, and inputs for the next run to start from"
    )
    arguments = parser.parse_args()
    folder = (arguments.folder or Path(tempfile.mkdtemp(prefix="fuzz-"))) / arguments.target
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    os.environ["EVALRECORD_CONFIG"] = str(folder / "config")

    campaign = Campaign(arguments.target, arguments.seconds, folder)
    for number, seed in enumerate(campaign.seeds):
        (folder / "inputs" / f"seed-{number}").write_bytes(seed)
    options = [
        f"-max_len={MAX_INPUT_BYTES}",
        f"-rss_limit_mb={MAX_MEMORY_MIB}",
        f"-artifact_prefix={folder}/",
    ]
    atheris.Setup(
        [sys.argv[0], *options, str(folder / "inputs")], campaign.attempt, custom_mutator=campaign.mutate
    )
    atheris.Fuzz()


main()
