"""Load a benchmark from its folder, refusing whatever would make its scores meaningless."""

import filecmp
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from attest.items import Item
from attest.predicates.benchmark import Definition
from evaluator.benchmark.item_file import read_items
from evaluator.benchmark.leaks import leaks
from evaluator.benchmark.manifest import MANIFEST_NAME, MAX_DOMAINS, BenchmarkManifest
from evaluator.errors import Refusal
from evaluator.grading.answers import Exact
from evaluator.grading.summary import most_bytes
from evaluator.progress import Progress
from evaluator.reading.manifests import read_manifest
from evaluator.reading.names import folded
from evaluator.reading.rows import is_table
from evaluator.reading.wording import listed, quoted

MAX_DOMAIN_CHARACTERS = 100
# A log entry holds 65,535 bytes, in base64. This leaves 12,000 for the rest of an evaluation.
MAX_RESULTS_BYTES = 36_000
MIN_PRIVATE_DOMAIN_ITEMS = 10
MAX_COMPARED_CLASSES = 1000  # more labels than this are free answers, not classes


@dataclass(frozen=True)
class BenchmarkFolder:
    folder: Path
    definition: Definition
    items: list[Item]  # in the file's order
    from_table: bool
    public_files: Path | None


def load_benchmark(folder: Path, progress: Progress) -> BenchmarkFolder:
    if folder.name == MANIFEST_NAME:
        folder = folder.parent
    source = folder / MANIFEST_NAME
    manifest = read_manifest(source, BenchmarkManifest)
    definition = manifest.definition()

    items_file = _path(folder, manifest.items.file)
    if not items_file.is_file():
        raise Refusal(
            f"{source}: items.file is {quoted(manifest.items.file)}, and {folder} has no such file."
        )
    public_files = None
    if manifest.items.public_files is not None:
        public_files = _path(folder, manifest.items.public_files)
        _check_public_files(public_files, items_file, source)

    items = read_items(items_file, manifest, progress)
    domains = Counter(item.domain for item in items if item.domain is not None)
    _check_domains(domains, definition, source)
    _check_blueprint(domains, definition, source)
    for warning in (
        *_misspellings(items, domains, manifest),
        *_exposures(domains, manifest),
        *leaks(items, definition),
    ):
        progress.warn(warning)
    return BenchmarkFolder(folder, definition, items, is_table(items_file.name), public_files)


def _path(folder: Path, written: str) -> Path:
    return folder / written.replace("\\", "/")  # as typed on Windows


def _check_public_files(public_files: Path, items_file: Path, source: Path) -> None:
    if not public_files.is_dir():
        raise Refusal(f"{source}: items.public_files is {public_files}, which is no folder. Check the path.")
    real_items = items_file.resolve()
    try:
        for path in (public_files, *public_files.rglob("*")):
            leads_there = real_items.is_relative_to(os.path.realpath(path))
            if leads_there or (path.is_file() and filecmp.cmp(path, items_file, shallow=False)):
                raise Refusal(
                    f"{source}: submissions can read items.public_files, and {path} holds, copies or links "
                    f"to the labels in {items_file.name}. Keep the public files in a folder of their own."
                )
    except OSError as error:
        raise Refusal(
            f"{error.filename}: it cannot be read ({error.strerror}). Check its permissions."
        ) from None


def _check_domains(domains: Counter[str], definition: Definition, source: Path) -> None:
    for name in domains:
        if len(name) > MAX_DOMAIN_CHARACTERS:
            raise Refusal(
                f"{source}: the domain {quoted(name)} is longer than {MAX_DOMAIN_CHARACTERS} characters. "
                "Domains are published, so point items.domain at a field of short names."
            )
    if len(domains) > MAX_DOMAINS or most_bytes(definition, domains) > MAX_RESULTS_BYTES:
        raise Refusal(
            f"{source}: results for {len(domains):,} domains could outgrow a log entry. "
            "Merge domains, or name fewer grader.metrics."
        )


def _check_blueprint(domains: Counter[str], definition: Definition, source: Path) -> None:
    if not definition.blueprint or not definition.blueprint.domains:
        return
    planned = Counter({domain.name: domain.items for domain in definition.blueprint.domains})
    for name in sorted(planned | domains):
        if planned[name] != domains[name]:
            raise Refusal(
                f"{source}: blueprint.domains gives {quoted(name)} {planned[name]:,} items, "
                f"and the items file has {domains[name]:,}. Correct one of them."
            )


def _misspellings(items: list[Item], domains: Counter[str], manifest: BenchmarkManifest) -> Iterator[str]:
    """Names that count as different, though they differ only as "Spam" and "spam." do."""
    names = {"domains": set(domains)}
    if isinstance(grader := manifest.grader, Exact):
        labels = {item.label for item in items}
        if len(labels) <= MAX_COMPARED_CLASSES:
            names["labels"] = set({grader.accepted(label): label for label in sorted(labels)}.values())
    for what, spellings in names.items():
        seen: dict[str, str] = {}
        for name in sorted(spellings):
            first = seen.setdefault(unicodedata.normalize("NFKC", name).strip().rstrip(".").casefold(), name)
            if first != name:
                yield f"The {what} {listed([first, name])} count as different. If one is a slip, mend it."
                break


def _exposures(domains: Counter[str], manifest: BenchmarkManifest) -> Iterator[str]:
    if manifest.visibility == "public":
        return
    if small := sorted(name for name, count in domains.items() if count < MIN_PRIVATE_DOMAIN_ITEMS):
        yield (
            f"Scores by domain are published, and with under {MIN_PRIVATE_DOMAIN_ITEMS} items in "
            f"{listed(small)} they say much about single labels. Merge small domains."
        )
    id_field = folded(manifest.items.id or "id")
    if id_field != "id" and id_field in map(folded, manifest.items.inputs):
        yield "items.inputs names the id field, so submissions see real ids, which often give labels away."
