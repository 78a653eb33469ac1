"""Train the scikit-learn classifier that the first argument names, and read the digits with it."""

import json
import os
import sys
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

PIXELS = [f"pixel_{number}" for number in range(64)]
MODELS = {
    "svm-rbf": SVC(gamma=0.001),
    "3-nearest-neighbours": KNeighborsClassifier(3),
    "random-forest": RandomForestClassifier(random_state=0),
    "logistic-regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "gaussian-naive-bayes": GaussianNB(),
    "decision-tree": DecisionTreeClassifier(random_state=0),
    # Two common mistakes: no seed, so that the runs disagree, and negative inputs to a model of counts.
    "extra-trees-unseeded": ExtraTreesClassifier(10),
    "multinomial-naive-bayes": make_pipeline(StandardScaler(), MultinomialNB()),
}


def training_set(folder):
    table = np.genfromtxt(Path(folder, "train.csv.gz"), delimiter=",", names=True, dtype=int)
    return np.column_stack([table[name] for name in PIXELS]), table["digit"]


if __name__ == "__main__":
    model = MODELS[sys.argv[1]].fit(*training_set(os.environ["EVAL_DATA"]))
    rows = list(map(json.loads, Path(os.environ["EVAL_INPUTS"]).read_text().splitlines()))
    digits = model.predict([[int(row[name]) for name in PIXELS] for row in rows])
    with Path(os.environ["EVAL_OUTPUT"], "predictions.jsonl").open("w") as output:
        for row, digit in zip(rows, digits, strict=True):
            print(json.dumps({"id": row["id"], "prediction": str(digit)}), file=output)
