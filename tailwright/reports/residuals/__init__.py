"""Residuals in words and figures."""
