"""What the draws say about clusters and columns."""
