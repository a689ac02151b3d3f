"""What the draws say about rows: memberships, densities, missing cells and new rows."""
