"""Importing over a study: what its user wrote is carried over, and what would be stale is set aside."""
