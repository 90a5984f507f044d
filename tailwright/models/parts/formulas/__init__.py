"""Formulas: their parser, the columns and rows that they use, and their design matrices."""
