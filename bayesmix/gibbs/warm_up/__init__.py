"""Heuristics that bring a chain to the right region before any draw is kept."""
