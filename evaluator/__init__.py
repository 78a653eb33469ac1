"""The `evaluator` command: run a pinned commit on a benchmark, then sign and log the result."""

__all__: list[str] = []
