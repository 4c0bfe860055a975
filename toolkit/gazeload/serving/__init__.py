"""Scoring new data with a trained model, into a table, a file or over HTTP."""
