"""Frozen language models that turn each word of the code into a vector."""
