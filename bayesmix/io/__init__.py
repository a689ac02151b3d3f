"""Files as DataFrames, and fits as saved files."""
