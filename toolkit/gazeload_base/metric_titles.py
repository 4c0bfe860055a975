"""How a metric is called in a sentence or a table."""

_METRIC_TITLES = {
    "f1": "F1",
    "auc": "AUC",
    "r2": "R2",
    "mae": "MAE",
    "rmse": "RMSE",
    "brier": "Brier score",
    "spearman": "Spearman correlation",
}


def metric_title(name: str) -> str:
    return " ".join(_METRIC_TITLES.get(word, word) for word in name.split("_"))
