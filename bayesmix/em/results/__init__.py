"""What `fit_em` and `select` return."""
