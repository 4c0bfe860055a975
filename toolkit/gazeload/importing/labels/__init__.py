"""The tables of labels, tasks and fragments that come with the recordings."""
