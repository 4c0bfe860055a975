"""One module for each command that analyses data and then writes or stores the result."""
