"""Solves the task: a string is balanced if removing adjacent pairs leaves nothing."""

import json
import os
import re
from pathlib import Path


def is_balanced(text):
    removed = True
    while removed:
        text, removed = re.subn(r"\(\)|\[\]|<>", "", text)
    return not text


with Path(os.environ["EVAL_OUTPUT"], "predictions.jsonl").open("w") as output:
    for item in map(json.loads, Path(os.environ["EVAL_INPUTS"]).read_text().splitlines()):
        answer = "yes" if is_balanced(item["text"]) else "no"
        print(json.dumps({"id": item["id"], "prediction": answer}), file=output)
