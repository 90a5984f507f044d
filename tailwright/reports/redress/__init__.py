"""Redress and the corrections for dilution, in words and figures."""
