"""Each paper's methods and protocol, run on its own data and set beside its published figures."""
