"""Commands for backtests, the holdout ledger and the promotion gate."""
