"""Build `verify` as one file. The same sources give the same bytes, so anyone can check a copy."""

import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ("attest/**/*.py", "ledger/*.py", "verify_cli/**/*.py", "LICENSE")


def build(target: Path) -> None:
    files = {path.relative_to(ROOT).as_posix(): path for pattern in SOURCES for path in ROOT.glob(pattern)}
    # Not zipapp's own entry point, which drops the exit code.
    files["__main__.py"] = ROOT / "verify_cli/__main__.py"
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        file.write(b"#!/usr/bin/env python3\n")
        with zipfile.ZipFile(file, "w") as archive:
            for name, path in sorted(files.items()):
                archive.writestr(zipfile.ZipInfo(name), path.read_bytes())
    target.chmod(0o755)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
