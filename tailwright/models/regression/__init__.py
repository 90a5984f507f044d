"""Mixed models for proportions."""
