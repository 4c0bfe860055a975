"""Feature tables in, results out. The supported interface is what the `gazeload` package exports."""

from gazeload_base.moved import keep_importable

keep_importable(
    __name__,
    {
        "schemes": "data.schemes",
        "options": "search.options",
        "history": "models.history",
        "sequence": "models.sequence",
        "sequence.architecture": "models.sequence.architecture",
        "sequence.learner": "models.sequence.network_training",
        **dict.fromkeys(["predictor", "encoding", "calibration"], "models.old_pickles"),
    },
)
