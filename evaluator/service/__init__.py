"""`evaluator serve`: remote submissions, their queue and its workers."""
