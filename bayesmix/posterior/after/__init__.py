"""The clusters beside other variables and other samples, by two-step estimators.

The first step is the fit. The second holds the clusters' densities fixed and estimates only what
is new. Its variance is its own plus that of its answer over the first step's draws (Bakk and Kuha
2018). docs/after.md has the formulas.
"""
