"""Keeping a test set meaningful: how often it may be tried, what a try reveals, and when it is replaced."""
