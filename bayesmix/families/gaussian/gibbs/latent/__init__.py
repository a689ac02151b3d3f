"""Cells whose value the sweep draws: missing ones, and those known to lie in an interval."""
