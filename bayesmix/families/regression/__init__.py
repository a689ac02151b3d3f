"""A response that is linear in some predictors within each component."""
