"""Regression with any formula and family, and its preset for proportions."""
