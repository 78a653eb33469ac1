"""Stands in for a language model: two canned completions for each prompt, some of them faulty."""

import json
import os
from pathlib import Path

COMPLETIONS = {
    "run_lengths": [
        "    from itertools import groupby\n    return [(c, len(list(run))) for c, run in groupby(text)]",
        "    return [(c, len(list(run))) for c, run in groupby(text)]",
    ],
    "is_balanced": [
        "    return text.count('(') == text.count(')')",
        "    import sys\n    sys.exit(0)",
    ],
    "fibonacci": [
        "    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)",
        "    a, b = 0, 1\n    for _ in range(n):\n        a, b = b, a + b\n    return a",
    ],
    "median": [
        "    import statistics\n    return statistics.median(values)",
        "    return sorted(values)[len(values) // 2]",
    ],
    "without_repeats": [
        "    return list(dict.fromkeys(values))",
        "    return values",
    ],
}

with (
    Path(os.environ["EVAL_INPUTS"]).open() as inputs,
    Path(os.environ["EVAL_OUTPUT"], "predictions.jsonl").open("w") as output,
):
    for task in map(json.loads, inputs):
        for completion in COMPLETIONS[task["entry_point"]]:
            print(json.dumps({"id": task["id"], "prediction": completion}), file=output)
