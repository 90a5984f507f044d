"""How the posterior is found, for any PyMC model."""
