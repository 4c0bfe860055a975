"""Readers of what eye trackers and their software export."""
