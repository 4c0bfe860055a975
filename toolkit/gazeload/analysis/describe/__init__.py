"""How a study's code was read, and how its conditions differ."""
