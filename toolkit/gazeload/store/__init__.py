"""MLflow: where studies are tracked and models are registered."""
