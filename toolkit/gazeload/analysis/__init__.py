"""What `check`, `describe`, `evidence`, `tune` and `importance` compute, and their results."""
