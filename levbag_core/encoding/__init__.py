"""Named values to a model's columns and class numbers."""
