"""Linear predictors with group effects: their records, priors, graph, quantities and values at new rows."""
