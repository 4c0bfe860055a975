"""Choosing and fitting a model from one training set alone."""
