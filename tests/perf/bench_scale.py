"""`benchmark add` and `run` on a million rows, beside the same on a tenth as many.

    .venv/bin/python -m tests.perf.bench_scale [ROWS]

The benchmark is private, with an id, ten inputs, a label and a domain in each row of its CSV file. It has
accuracy and macro F1, and the default conditions, so the submission runs twice. Each command is a whole
process. Its memory is the peak resident size of the evaluator, or of the job if that were larger.
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from tests.perf.measure import report
from tests.world import EVALUATOR, World, predictor

MOST_MEGABYTES = 1000
QUEUES = ("billing", "delivery", "returns", "account", "technical", "sales", "privacy", "other")
LANGUAGES = ("en", "de", "fr", "es", "ja")
WORDS = ("order", "invoice", "late", "broken", "refund", "password", "cannot", "please", "parcel", "cancel")
FIELDS = 'id = "id"\ninputs = ["subject", "channel", "f_*"]\nlabel = "queue"\ndomain = "language"'
GRADER = 'name = "exact"\nmetrics = ["accuracy", "macro_f1"]'
PROGRAM = predictor(f'{QUEUES}[int(float(row["f_0"]) * 7.99)]')


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_tickets(path, rows):
    chance = random.Random(0)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "subject", "channel", *(f"f_{n}" for n in range(8)), "queue", "language"])
        for number in range(rows):
            features = [chance.random() for _ in range(8)]
            queue = QUEUES[int(features[0] * 7.99)] if chance.random() < 0.8 else chance.choice(QUEUES)
            inputs = [" ".join(chance.choices(WORDS, k=6)), chance.choice(("mail", "chat", "phone"))]
            inputs += (f"{feature:.4f}" for feature in features)
            table.writerow([f"ticket-{number:07}", *inputs, queue, chance.choice(LANGUAGES)])


def cost(world, *arguments):
    command = [*EVALUATOR, *arguments, "--home", world.home_path]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        complaints = process.stderr.read()
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0, complaints.decode()
    return Cost(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)


def costs(rows):
    with tempfile.TemporaryDirectory() as name:
        world = World(name)
        folder = world.benchmark_folder("tickets", fields=FIELDS, grader=GRADER, conditions="")
        write_tickets(folder / "items.csv", rows)
        return {
            "benchmark add": cost(world, "benchmark", "add", folder),
            "run": cost(world, "run", "tickets", world.repository(PROGRAM), "-o", world.record),
        }


def main(rows):
    small, large = costs(rows // 10), costs(rows)
    for command, ours in large.items():
        what, peer = f"`{command}` on {rows:,} rows", small[command]
        report(f"{what}, against a tenth as many", ours.seconds, peer.seconds, "s", at_most=12)
        report(f"{what}: the same in CPU time", ours.cpu_seconds, peer.cpu_seconds, "s")
        report(f"{what}: peak memory, against the target", ours.megabytes, MOST_MEGABYTES, "MB", at_most=1)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10**6)
