"""PyMC: the constructors, reading a graph, and the step method."""
