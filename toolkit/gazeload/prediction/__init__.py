"""A trained model: how it scores new data, and how it is stored."""
