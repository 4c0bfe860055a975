"""Scoring the search on held-out rows, and judging whether the result is real."""
