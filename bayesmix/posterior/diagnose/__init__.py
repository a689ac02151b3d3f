"""Whether a run can be trusted, and how well it predicts rows left out."""
