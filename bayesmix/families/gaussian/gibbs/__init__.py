"""The prior and the conditionals of Gaussian components."""
