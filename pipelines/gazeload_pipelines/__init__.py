"""Feature tables in, results out. The supported interface is what the `gazeload` package exports."""
