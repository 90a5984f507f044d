"""A growth experiment from its files to its report: the commands `growth` and `demo`."""
