"""The river clean-up model."""
