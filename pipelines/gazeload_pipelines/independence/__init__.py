"""The test of whether gaze tells anything beyond what is adjusted for. docs/methods.md has its equations."""
