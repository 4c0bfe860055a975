"""Studies that come with gazeload: the papers' public data, their reproductions, and simulations."""
