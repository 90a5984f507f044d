"""Residuals of fits and of arrays: the result, where each model's come from, and the bootstrap."""
