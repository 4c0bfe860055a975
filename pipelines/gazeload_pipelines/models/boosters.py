"""LightGBM and XGBoost, which are imported from here so that a missing OpenMP is told in one line."""

from gazeload_base.errors import GazeloadError

try:
    import lightgbm
    import xgboost
# XGBoost raises a ValueError of its own when its library does not load.
except (OSError, ValueError) as error:
    if "libomp" not in str(error):
        raise
    raise GazeloadError("LightGBM and XGBoost need OpenMP. On macOS, run: brew install libomp") from error

__all__ = ["lightgbm", "xgboost"]
