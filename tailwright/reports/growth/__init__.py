"""Words and figures for growth curves."""
