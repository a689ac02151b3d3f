"""The classes that some rows are known to have."""
