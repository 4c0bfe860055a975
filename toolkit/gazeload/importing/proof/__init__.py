"""The last stage, whatever the reader: the result is checked against the input and against itself."""
