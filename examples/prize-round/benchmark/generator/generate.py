"""Writes a form to the blueprint. The same $EVAL_SEED always gives the same file."""

import csv
import os
import random
from pathlib import Path

PAIRS = ["()", "[]", "<>"]
PAIRS_BY_LENGTH = {"short": 10, "long": 20}
ITEMS_PER_LENGTH = 100

chance = random.Random(int(os.environ["EVAL_SEED"], 16))


def below(limit):
    # Of the methods of Random, only random() is promised to give the same values in later Pythons.
    return int(chance.random() * limit)


def balanced(pairs):
    text = ""
    for _ in range(pairs):
        place = below(len(text) + 1)
        text = text[:place] + PAIRS[below(len(PAIRS))] + text[place:]
    return text


def unbalanced(pairs):
    """Two closing brackets of different kinds change places, so that counting is not enough."""
    while True:
        text = list(balanced(pairs))
        one, other = below(len(text)), below(len(text))
        if text[one] != text[other] and {text[one], text[other]} <= set(")]>"):
            text[one], text[other] = text[other], text[one]
            return "".join(text)


rows = [
    (make(pairs), length, answer)
    for length, pairs in PAIRS_BY_LENGTH.items()
    for make, answer in [(balanced, "yes"), (unbalanced, "no")] * (ITEMS_PER_LENGTH // 2)
]
rows.sort(key=lambda row: chance.random())
with Path(os.environ["EVAL_OUTPUT"], "items.csv").open("w", newline="") as file:
    csv.writer(file, lineterminator="\n").writerows([("text", "length", "balanced"), *rows])
