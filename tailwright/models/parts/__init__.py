"""What models share: priors, formulas, families, group effects and the state-space op."""
