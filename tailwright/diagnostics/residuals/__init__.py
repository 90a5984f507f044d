"""Quantile residuals and their tests, from arrays."""
