"""The one error of this package."""


class PipelineError(ValueError):
    """A model can't be fitted or scored as asked; the message names the remedy."""
