"""What a mixture of mixtures adds to the sweep: its start, and a move between clusters."""
