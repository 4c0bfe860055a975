"""Finding the code's lines and words in a screenshot."""
