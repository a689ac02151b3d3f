"""Count the clusters and undo label switching."""
