"""Words and figures for models of proportions."""
