"""What moves a fitted model's scores."""
