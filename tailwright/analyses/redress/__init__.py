"""Regression Redress: a regression under a bound on the correlation of its outcome with its residuals."""

from tailwright.analyses.redress.api import redress

__all__ = ["redress"]
