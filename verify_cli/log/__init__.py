"""Reading an evaluator's published log: the audit of all of it, and the look at it that `--online` takes."""
