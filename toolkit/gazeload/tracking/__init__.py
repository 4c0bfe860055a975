"""The MLflow store: runs, journals and registered models."""
