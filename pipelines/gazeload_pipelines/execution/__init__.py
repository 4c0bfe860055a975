"""Running jobs on several cores, and keeping those that are finished."""
