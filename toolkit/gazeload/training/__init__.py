"""From a study to the rows that are tested or tuned on."""
