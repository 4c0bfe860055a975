"""A study folder, read and validated into typed tables."""
