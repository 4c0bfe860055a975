"""Fitted models: how they encode a table, learn from it, score it, and are stored."""
