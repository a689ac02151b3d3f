"""The few axes of a wide table on which its clusters are sought."""
