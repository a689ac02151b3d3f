"""The kinds of column that a mixture can model."""
