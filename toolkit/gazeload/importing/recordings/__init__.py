"""The second stage: from what the readers give to the fixations and samples of named trials."""
