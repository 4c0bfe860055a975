"""The one error of this package."""


class FeatureError(ValueError):
    """Features can't be computed as asked; the message names the remedy."""
