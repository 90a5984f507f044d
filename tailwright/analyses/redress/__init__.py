"""Regression Redress: a regression under a bound on the correlation of its outcome with its residuals."""
