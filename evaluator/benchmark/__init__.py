"""A benchmark: its folder, its rules and its items."""
