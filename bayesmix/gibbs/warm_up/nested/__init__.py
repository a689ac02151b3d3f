"""The search for the start of a mixture of mixtures, whose columns are all Gaussian."""
