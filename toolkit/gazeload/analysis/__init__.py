"""The results of `check`, `describe`, `evidence`, `tune` and `importance`, without their pages."""
