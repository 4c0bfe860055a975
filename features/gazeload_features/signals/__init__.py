"""Samples over time: finding fixations in them, aligning two clocks, and cleaning the pupil."""
