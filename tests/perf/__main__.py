"""`make perf`: every speed benchmark in turn, as the table of docs/performance.md.

Names as arguments, such as `verify ledger`, run just those. The machine should be otherwise idle.
"""

import compileall
import os
import subprocess
import sys
from pathlib import Path

import uv

from tests.needs import ROOT

# Peers to measure against, and never dependencies, so they are kept out of the environment.
BASELINES = ("cachetools", "human-eval", "merkletools", "pymerkle", "tqdm")
BASELINE_FOLDER = ROOT / "build/baselines"

if __name__ == "__main__":
    install = ("pip", "install", "--quiet", "--python", sys.executable, "--no-deps", "--target")
    subprocess.run([uv.find_uv_bin(), *install, BASELINE_FOLDER, *BASELINES], check=True)
    for package in ("attest", "evaluator", "ledger", "verify_cli"):
        compileall.compile_dir(ROOT / package, quiet=1)  # as an installation does
    names = [path.stem.removeprefix("bench_") for path in sorted(Path(__file__).parent.glob("bench_*.py"))]
    print("| What | Ours | Beside | Ratio | Target |\n|---|---|---|---|---|", flush=True)
    for name in sys.argv[1:] or names:
        environment = {**os.environ, "PYTHONPATH": str(BASELINE_FOLDER)}
        subprocess.run([sys.executable, "-m", f"tests.perf.bench_{name}"], env=environment, check=True)
