"""Laboratory sheets: results with their qualifiers, limits, units and dates."""
