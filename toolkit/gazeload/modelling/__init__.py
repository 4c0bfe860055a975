"""From a feature table to the rows that a model learns from or scores."""
