"""A user's table or file as checked float64 rows, with names and scales."""
