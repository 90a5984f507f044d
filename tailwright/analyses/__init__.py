"""Answers built on top of fits and tables."""
