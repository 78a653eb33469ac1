import shutil
from pathlib import Path

from corpus.generator import generate

folder, files = Path(__file__).parent.parent, generate()
for old in ("cases", "trust"):
    shutil.rmtree(folder / old, ignore_errors=True)
for path, data in files.items():
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_bytes(data)
print(f"Wrote {len(files)} files, {sum(map(len, files.values())):,} bytes.")
