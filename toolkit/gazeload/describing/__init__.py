"""Describing how a study's code was read, before any model is fitted."""
