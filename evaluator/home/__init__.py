"""The evaluator's state: one folder with its settings, keys, database and stored files."""

from evaluator.home.creation import create_home
from evaluator.home.home import Home
from evaluator.home.writer import Writer

__all__ = ["Home", "Writer", "create_home"]
