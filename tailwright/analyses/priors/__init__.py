"""Checks of a model before it is fitted: prior predictions and calibration."""
