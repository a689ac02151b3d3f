"""Each family's prior and conditionals."""

from bayesmix.families import categorical, gaussian, poisson

# In the order of a table's columns. Each module has `n_statistics(problem)`, which is zero when the
# problem has no such columns, and `build(problem, tally, stream, offset, origin)`.
FAMILIES = (gaussian, categorical, poisson)
