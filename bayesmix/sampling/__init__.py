"""Where the PyMC graph and the sweep meet."""
