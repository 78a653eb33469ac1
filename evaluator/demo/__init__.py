"""`evaluator demo`, with the data and the model that it evaluates."""
