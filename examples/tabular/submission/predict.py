"""Fit a pipeline to the benchmark's public training file, and predict each input."""

import csv
import os
from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def measurements(rows: list[dict[str, str]]) -> list[list[float]]:
    return [[float(row[name]) for name in features] for row in rows]


train = read(Path(os.environ["EVAL_DATA"], "train.csv"))
inputs = read(Path(os.environ["EVAL_INPUTS_CSV"]))
features = [name for name in train[0] if name != "diagnosis"]

model = make_pipeline(StandardScaler(), LogisticRegression())
model.fit(measurements(train), [row["diagnosis"] == "malignant" for row in train])
malignant = model.predict_proba(measurements(inputs))[:, 1]

with Path(os.environ["EVAL_OUTPUT"], "predictions.csv").open("w", newline="") as file:
    output = csv.writer(file)
    output.writerow(["id", "prediction"])
    output.writerows(zip((row["id"] for row in inputs), malignant, strict=True))
