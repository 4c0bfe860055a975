"""The third stage: the code and the screenshots of each task, and where the gaze lies on them."""
