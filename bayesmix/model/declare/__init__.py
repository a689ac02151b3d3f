"""PyMC distributions, default priors and model constructors."""

from bayesmix.model.declare import log_density  # noqa: F401 (it gives every role its logp)
