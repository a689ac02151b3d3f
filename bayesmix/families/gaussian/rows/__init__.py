"""Scoring and tallying rows under Gaussian components."""
