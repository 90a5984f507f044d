"""One folder for each model. PyMC is imported only when a model is built."""
