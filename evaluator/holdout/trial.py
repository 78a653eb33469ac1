"""Items for a dry run on a benchmark's folder, which may hold a bank, a generator or none."""

import secrets
from dataclasses import replace

from attest.items import SALT_BYTES
from evaluator.benchmark.folder import BenchmarkFolder
from evaluator.errors import Refusal
from evaluator.holdout.generator import program_in
from evaluator.holdout.supply import forms_from_bank
from evaluator.progress import Progress


def with_trial_items(benchmark: BenchmarkFolder, progress: Progress) -> BenchmarkFolder:
    """The folder's own items; or else one form, drawn or generated afresh."""
    if benchmark.manifest.forms.bank:
        return replace(benchmark, items=forms_from_bank(benchmark)[0])
    if benchmark.items:
        return benchmark
    if benchmark.generator is None:
        raise Refusal(f"{benchmark.folder} has no items to try. Name a file of some as items.file.")
    with program_in(benchmark, progress) as program:
        generated = program.generate(secrets.token_bytes(SALT_BYTES), progress)
    return replace(benchmark, items=generated.items, from_table=generated.from_table)
