"""The compiled steps of a sweep that belong to no family."""
