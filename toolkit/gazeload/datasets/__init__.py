"""Public data sets, made into studies."""
