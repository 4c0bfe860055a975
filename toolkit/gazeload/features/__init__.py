"""From a study, or from a user's own table, to a feature table."""
