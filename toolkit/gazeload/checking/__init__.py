"""What is wrong with a study, and what to do about it."""
