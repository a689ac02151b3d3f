"""The interface that each family implements."""
