"""The search for a model's best maximum, and among models."""
