"""Joins models, inference and diagnostics."""
