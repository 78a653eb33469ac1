"""Files as people save them: manifests, and the rows of items and predictions."""
