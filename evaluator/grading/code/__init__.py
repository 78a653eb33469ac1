"""The grader `python-tests`: a benchmark's tests in one sandbox, a submission's code in another."""
