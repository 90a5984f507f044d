"""Growth curves."""
