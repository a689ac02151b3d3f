"""Continuous columns."""
