"""The model families that a search can try."""
