"""The report of a tuning study."""
