"""Tests beyond what is adjusted for: whether gaze tells, and whether conditions differ."""
