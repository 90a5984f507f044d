"""A model that the user writes once, for many data sets."""
