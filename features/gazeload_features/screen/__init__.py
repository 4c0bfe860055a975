"""Where the code is on the screen."""
