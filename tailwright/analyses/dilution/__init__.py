"""Slopes corrected for measurement error in the predictors."""

from tailwright.analyses.dilution.api import correct_dilution

__all__ = ["correct_dilution"]
