"""Runs of EM: the rows, the compiled loop, and where a run ends."""
