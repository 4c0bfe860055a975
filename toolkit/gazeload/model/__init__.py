"""The trained model: what it remembers, and how it scores new data."""
