"""Looking after an evaluator: publishing its log, second thoughts, checks, backups, and being a witness."""
