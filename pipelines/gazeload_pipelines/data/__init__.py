"""The labelled rows that models learn from, and the ways to split them."""
