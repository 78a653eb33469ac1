"""What the graders that run code need besides items and predictions: a sandbox, and their own folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from attest.dirhash import dir_hash
from attest.predicates.benchmark import Definition
from evaluator.errors import Refusal
from evaluator.progress import Progress
from evaluator.sandbox import Sandbox
from evaluator.store import Store, Tree, files_in
from evaluator.store.listing import describe


@dataclass(frozen=True)
class Equipment:
    sandbox: Sandbox
    grader_tree: Tree | None = None  # a custom grader's folder, from `store_grader`
    forbidden: Sequence[Path] = ()  # where labels and keys lie: hidden even beneath /usr


def folder_digest(folder: Path) -> str:
    """The dirHash that the folder will have once it is stored."""
    names = (name for name, _ in files_in(folder))
    return dir_hash({bytes(Path(name)): describe((folder / name).resolve()).digest for name in names})


def store_grader(
    store: Store, definition: Definition, folder: Path | None, progress: Progress
) -> Tree | None:
    """A read-only copy of the very grader that the definition pins; None if it pins none."""
    if definition.grader.digest is None:
        return None
    if folder is None:
        raise Refusal(f"{definition.title} has a grader of its own. Give the folder that holds it.")
    tree = store.copy_tree(folder, progress)
    if tree.dir_hash != definition.grader.digest:
        raise Refusal(
            f"{folder} is not the grader of {definition.title}: its dirHash is {tree.dir_hash}, "
            f"not {definition.grader.digest}. Use an unchanged copy."
        )
    return tree


def pin_grader(
    definition: Definition, written: str | None, manifest: Path, items_file: Path | None
) -> tuple[Definition, Path | None]:
    """The definition with the digest of the folder that grader.folder names, and that folder."""
    if written is None:
        return definition, None
    folder = manifest.parent / written.replace("\\", "/")  # as typed on Windows
    if not folder.is_dir():
        raise Refusal(f"{manifest}: grader.folder is {folder}, which is no folder. Check the path.")
    if any(path and path.resolve().is_relative_to(folder.resolve()) for path in (manifest, items_file)):
        raise Refusal(
            f"{manifest}: grader.folder holds this file or the items, and its digest is published. "
            "Keep the grader in a folder of its own."
        )
    return replace(definition, grader=replace(definition.grader, digest=folder_digest(folder))), folder
