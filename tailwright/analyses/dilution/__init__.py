"""Slopes corrected for measurement error in the predictors."""
