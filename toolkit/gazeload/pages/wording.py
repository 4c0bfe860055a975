"""How figures and their names are written, in the terminal and in the report alike."""

import math

BALANCED_NOTE = (
    "Balanced figures are the ICPC paper's: scored on undersampled test sets, they flatter precision."
)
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


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:z.{digits}f}"


def with_interval(value: float, low: float, high: float) -> str:
    return number(value) + ("" if math.isnan(low) else f" [{low:z.3f}, {high:z.3f}]")
