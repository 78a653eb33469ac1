"""Fuzzing of every parser. `targets.py` lists them, and docs/limits.md says how to run them."""
