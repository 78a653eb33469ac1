"""One evaluation, from a commit to a record. `evaluate.py` is the place to start reading."""
