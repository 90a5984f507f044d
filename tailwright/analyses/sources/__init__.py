"""Whether two sources of data agree, once their covariates are allowed for."""
