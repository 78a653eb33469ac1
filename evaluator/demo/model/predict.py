"""Give each image the digit that most of its three nearest training images show."""

import csv
import gzip
import heapq
import json
import math
import os
from collections import Counter
from pathlib import Path

NEIGHBOURS = 3


def image(row: dict[str, str]) -> tuple[float, ...]:
    return tuple(float(row[f"pixel_{number}"]) for number in range(64))


def predict(unknown: tuple[float, ...], examples: list[tuple[tuple[float, ...], str]]) -> str:
    nearest = heapq.nsmallest(NEIGHBOURS, [(math.dist(unknown, known), digit) for known, digit in examples])
    return Counter(digit for _, digit in nearest).most_common(1)[0][0]


def main() -> None:
    with gzip.open(Path(os.environ["EVAL_DATA"], "train.csv.gz"), "rt") as file:
        examples = [(image(row), row["digit"]) for row in csv.DictReader(file)]
    with (
        Path(os.environ["EVAL_INPUTS"]).open() as inputs,
        Path(os.environ["EVAL_OUTPUT"], "predictions.jsonl").open("w") as output,
    ):
        for row in map(json.loads, inputs):
            print(json.dumps({"id": row["id"], "prediction": predict(image(row), examples)}), file=output)


if __name__ == "__main__":
    main()
