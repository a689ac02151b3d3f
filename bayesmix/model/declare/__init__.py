"""PyMC distributions, default priors and model constructors."""
