"""The kinds of target. Each owns its labels, metrics, calibration and decision."""
