"""Functions of posterior draws."""
