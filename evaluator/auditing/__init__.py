"""Checks by a second evaluator: opening items for it, and re-running or spot-checking a record."""
